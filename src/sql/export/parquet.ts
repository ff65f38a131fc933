// Stages a query's rows as `materialize` does, and has a DuckDB of its own write them as Parquet.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { HawserError, type Warning } from "../../core/errors.js";
import { tempFolder } from "../../process/temp-folder.js";
import { caveatWarnings, widenedWarning } from "../materialize/incoming.js";
import { stageRows, waitOf, withoutPosition } from "../materialize/stage.js";
import { StagingFile } from "../materialize/staging.js";
import type { RunQuery } from "../materialize/subquery.js";
import { openTarget } from "../open.js";
import { identifier, literal } from "../quote.js";
import type { Draft } from "./draft.js";
import { parquetColumn } from "./parquet-types.js";
import type { ExportPlan } from "./plan.js";

const READ_BYTES = 1024 * 1024;
/** One thread keeps the rows in order without holding them back. DuckDB bounds a row group's bytes only with the second setting. */
const SETTINGS = "SET threads = 1; SET preserve_insertion_order = false";
const COPY_OPTIONS = "FORMAT parquet, ROW_GROUP_SIZE_BYTES '64MB'";

export async function writeParquet(plan: ExportPlan): Promise<Warning[]> {
  const { source, draft, call, report } = plan;
  await using folder = await tempFolder("export");
  await using staging = await StagingFile.create(folder.path);
  await using writer = await openTarget({ url: "duckdb::memory:" }, { write: true });
  const ask: RunQuery = (text) =>
    writer.query(text, { ...waitOf(call), cwd: "/" }).catch((error: unknown) => {
      // The writer's own error would speak of a write that was undone, as if the source had been changed.
      call.throwIfStopped();
      return withoutPosition(error);
    });
  // If DuckDB is not installed, this fails before the source does any work.
  await ask(SETTINGS);
  const staged = await stageRows(source, { ...plan, report: (jobId) => report("reading", jobId) }, staging, call);
  report("saving");
  const rows = `(${await staging.finish(staged.columns.map(({ type }) => type))}) AS staged`;
  const columns = [];
  for (const [at, column] of staged.columns.entries()) columns.push(await parquetColumn(column, at, rows, ask));

  // DuckDB opens a file by its path and follows links, so it writes only in the private folder.
  const file = join(folder.path, "rows.parquet");
  const values = columns.map(({ value, name }) => `${value} AS ${identifier(name)}`).join(", ");
  await ask(`COPY (SELECT ${values} FROM ${rows}) TO ${literal(file)} (${COPY_OPTIONS})`).catch((cause: unknown) => {
    if (!(cause instanceof HawserError) || cause.code !== "QUERY_FAILED") throw cause;
    throw new HawserError("EXPORT_FAILED", `Cannot write the rows as Parquet: ${cause.message}`, { cause });
  });
  await copyFile(file, draft, plan);
  const widened = columns.flatMap((column) => widenedWarning(column) ?? []);
  return [...staged.renamed, ...widened, ...caveatWarnings(columns), ...staged.warnings];
}

async function copyFile(path: string, draft: Draft, { call, limits }: ExportPlan): Promise<void> {
  const file = await fs.open(path);
  try {
    limits.checkBytes((await file.stat()).size);
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    for (let read = await file.read(buffer); read.bytesRead > 0; read = await file.read(buffer)) {
      call.throwIfStopped();
      await draft.add(buffer.subarray(0, read.bytesRead));
    }
  } finally {
    await file.close();
  }
}
