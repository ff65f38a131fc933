import { debug } from "../../core/debug.js";
import { type TempFolder, tempFolder } from "../../process/temp-folder.js";
import type { QueryCall } from "../call.js";
import type { Position } from "../position.js";
import type { Progress } from "../types.js";
import { caveatWarnings, widenedWarning } from "./incoming.js";
import { type CopyLimits, countAhead } from "./limits.js";
import { type StagePlan, stageRows, waitOf, withoutPosition } from "./stage.js";
import { StagingFile } from "./staging.js";
import type { RunQuery } from "./subquery.js";
import { TargetTable } from "./table.js";
import type { Materialized, MaterializeMode, MaterializeOptions, MaterializeProgress, Queryable } from "./types.js";

export interface CopyPlan extends Pick<MaterializeOptions, "sql" | "params" | "table" | "cwd" | "onProgress"> {
  /** Where the statement `sql` begins in the caller's text. */
  origin: Position | undefined;
  mode: MaterializeMode;
  limits: CopyLimits;
  /** Makes the folder for the rows. Default: a private one in the state folder. */
  stagingFolder: (() => Promise<TempFolder>) | undefined;
}

/** Counts the rows, stages them in a file, and loads that file. Only the last step changes the target. */
export async function copy(source: Queryable, target: Queryable, plan: CopyPlan, call: QueryCall) {
  const { sql, params, cwd, mode, limits } = plan;
  const wait = waitOf(call);
  const queryTarget: RunQuery = (text, values) =>
    target.query({ text, line: 1 }, { ...wait, params: values, cwd: "/" }).catch(withoutPosition);
  const report = (state: MaterializeProgress["state"], jobId?: string) =>
    plan.onProgress?.({ state, jobId, rows: limits.rows, bytes: limits.bytes, totalRows: limits.totalRows });
  function count(text: string) {
    report("counting");
    const onProgress = ({ jobId }: Progress) => jobId !== undefined && report("counting", jobId);
    return source.query({ text, line: 1 }, { ...wait, params, cwd, readOnly: true, onProgress });
  }

  const [table, warnings] = await TargetTable.find(queryTarget, plan.table, mode);
  warnings.push(...(await countAhead(count, sql, limits)));
  await using folder = await (plan.stagingFolder?.() ?? tempFolder("materialize"));
  await using staging = await StagingFile.create(folder.path);
  const stagePlan: StagePlan = {
    ...plan,
    checkNames: (names) => table.checkColumns(names),
    report: (jobId) => report("copying", jobId),
  };
  const result = await stageRows(source, stagePlan, staging, call);
  warnings.push(...result.renamed);
  const columns = mode === "append" ? await table.asAppended(result.columns, queryTarget) : result.columns;
  const staged = await staging.finish(columns.map(({ type }) => type));
  report("loading");
  call.throwIfStopped();
  debug("loading staged rows", { mode, rows: limits.rows, bytes: limits.bytes, columns: columns.length });
  const loaded = await queryTarget(table.loadStatement(columns, staged));

  const copied: Pick<Materialized, "columns" | "transaction"> = { columns: [] };
  if (loaded.transaction) copied.transaction = loaded.transaction;
  for (const column of columns) {
    const { name, type, source } = column;
    copied.columns.push({ name, type: table.existingType(name) ?? type, sourceType: source.type });
    const widened = table.existingType(name) ? undefined : widenedWarning(column);
    if (widened) warnings.push(widened);
  }
  return { ...copied, warnings: [...warnings, ...caveatWarnings(columns), ...result.warnings, ...loaded.warnings] };
}
