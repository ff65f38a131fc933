import { HawserError } from "../../core/errors.js";
import { abortSignal, byteCount, callback, checkNames, oneOf, systemText } from "../../core/validate.js";
import { resolveDirectory } from "../../exec/inherit.js";
import { QueryCall } from "../call.js";
import { dependsOnSession } from "../lex.js";
import { CopyLimits } from "../materialize/limits.js";
import { borrow, defaultTimeoutOf, lookUp, withTrueCause } from "../materialize/source.js";
import { onlyStatement } from "../script.js";
import { WRITE_ADVICE } from "../server/errors.js";
import { originOf } from "../split.js";
import { destinationOf, refusal } from "./destination.js";
import { Draft } from "./draft.js";
import type { ExportPlan } from "./plan.js";
import { sourceFor } from "./statement.js";
import { writeText } from "./text.js";
import type { Exported, ExportOptions } from "./types.js";

const OPTIONS = "from sql params path overwrite exact maxRows maxBytes timeoutMs signal onProgress cwd config".split(
  " ",
);

/** Saves the rows of a query on any database as CSV, JSON Lines or Parquet. The file appears whole, or not at all. */
export function exportQuery(options: ExportOptions): Promise<Exported> {
  return exportIfAllowed(() => undefined, options);
}

/** The same as `exportQuery`. `checkPath` gets the file's path with no link in it, and throws if that may not be written. */
export async function exportIfAllowed(checkPath: (path: string) => void, options: ExportOptions): Promise<Exported> {
  checkNames("option", options, OPTIONS);
  const { params, timeoutMs } = options;
  const cwd = resolveDirectory(options.cwd);
  const given = systemText("sql", options.sql);
  const overwrite = oneOf("overwrite", options.overwrite, [false, true]);
  const exact = oneOf("exact", options.exact, [false, true]);
  const limits = new CopyLimits(
    byteCount("maxRows", options.maxRows, Infinity),
    byteCount("maxBytes", options.maxBytes, Infinity),
  );
  const onProgress = callback("onProgress", options.onProgress);
  const signal = abortSignal(options.signal);
  const { path, format } = destinationOf(systemText("path", options.path), cwd);
  checkPath(path);
  const from = await lookUp("from", options.from, options.config);

  await using borrowed = await borrow(from, false);
  const { database } = borrowed;
  if ("label" in database && database.label === `${database.engine}:${path}`) throw refusal(path, "it is a database");
  // The empty query logs in, because the session's settings may decide where a statement ends.
  if (dependsOnSession(given, database.engine)) await database.query("", { timeoutMs, signal });
  const statement = onlyStatement(database, given, "an export");
  const source = sourceFor(database, statement.text);
  using call = new QueryCall({ timeoutMs, signal }, defaultTimeoutOf(from, database.engine));
  call.startClock();
  await using draft = new Draft(path, overwrite);
  await draft.create();

  const report: ExportPlan["report"] = (state, jobId) => {
    call.jobId = jobId ?? call.jobId;
    onProgress?.({ state, jobId: call.jobId, rows: limits.rows });
  };
  const origin = originOf(statement);
  const plan = { source, sql: statement.text, origin, params, cwd, format, exact, draft, limits, call, report };
  const write = format === "parquet" ? (await import("./parquet.js")).writeParquet : writeText;
  const warnings = await write(plan).catch((error: unknown) => {
    if (error instanceof HawserError && error.code === "READ_ONLY") {
      error.message = `${error.message.replace(` ${WRITE_ADVICE}`, "")} An export only reads.`;
    }
    throw withTrueCause(error, call);
  });
  await draft.finish();
  call.throwIfStopped();
  draft.publish();
  return { path, format, rows: limits.rows, bytes: draft.bytes, durationMs: Math.round(call.elapsedMs), warnings };
}
