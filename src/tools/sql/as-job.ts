// Turns a SQL tool into one whose call becomes a job if the work outlasts the call's wait.
import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { jsonBytes } from "../../output/json-size.js";
import { ABORTED_MESSAGE } from "../../sql/call.js";
import type { Queryable } from "../../sql/materialize/types.js";
import { joinParts } from "../jobs/report.js";
import { BACKGROUND_WAIT_MS, invalidInput, waitMs } from "../parameters.js";
import { oneLine } from "../phrases.js";
import type { ProgressReporter } from "../progress.js";
import { type QueryEnd, QueryJob } from "../queries/query-job.js";
import { MAX_RUNNING_QUERY_JOBS } from "../queries/query-jobs.js";
import { queryState } from "../queries/report.js";
import { MAX_WAIT_MS } from "../session.js";
import type { ToolCall, ToolDefinition } from "../tool.js";
import { failureResult, leasesOfFailure, type ToolResult } from "../tool-result.js";
import { admit } from "./admission.js";
import type { Databases, ServedDatabase } from "./databases.js";
import { inTurn, watchedBy } from "./turns.js";

/** A call that is queued behind a job returns after this long, because that job is known to be slow. */
const BEHIND_JOB_WAIT_MS = 1000;
const MAX_SQL_CHARACTERS = 1000;

/** Spread these into the input schema of a tool for `asJobTool`. */
export const jobParameters = { waitMs, background: z.boolean().optional() };
/** Spread these into its output schema. */
export const jobFields = { jobId: z.string().optional(), running: z.boolean().optional() };

/** The work's view of its call. `signal` and `progress` belong to the job, and so outlast the call. */
export interface SqlCall extends Omit<ToolCall, "progress"> {
  progress: Pick<ProgressReporter, "report">;
  /** The time limit that the call gave, or else the default. */
  timeoutMs: number;
  /** Opens a database in such a way that a call which is queued behind this work can name the job. */
  open(database: ServedDatabase): Promise<Queryable>;
  /** Does the same for work on a database that is not a query, such as a look at its catalog. */
  inTurn<T>(database: ServedDatabase, work: Promise<T>): Promise<T>;
}

interface SqlInput {
  db?: string | undefined;
  sql?: string | undefined;
  params?: unknown[] | undefined;
  timeoutMs?: number | undefined;
  waitMs?: number | undefined;
  background?: boolean | undefined;
}

/** A result, or a function that builds the result for an answer of a given size. */
type Answer<Result> = Result | ((maxBytes: number) => Result);

interface SqlTool<Input extends z.ZodObject, Output extends z.ZodType<ToolResult>>
  extends Omit<ToolDefinition<Input, Output>, "execute"> {
  takesOneStatement?: true;
  execute(input: z.infer<Input>, call: SqlCall): Promise<Answer<z.infer<Output>>>;
}

export function asJobTool<Input extends z.ZodObject, Output extends z.ZodType<ToolResult>>(
  databases: Databases,
  tool: SqlTool<Input, Output>,
): ToolDefinition<Input, Output> {
  return { ...tool, execute: (input, call) => runCall(databases, tool, input, call) as Promise<z.infer<Output>> };
}

type AnySqlTool = SqlTool<z.ZodObject, z.ZodType<ToolResult>>;

async function runCall(databases: Databases, tool: AnySqlTool, given: Record<string, unknown>, call: ToolCall) {
  const input: SqlInput = given;
  const { session, maxBytes } = call;
  const { queries, settings } = session;
  const served = databases.find(input.db);
  await admit(served, { sql: input.sql, isOneStatement: tool.takesOneStatement || !!input.params?.length }, call);
  if (queries.running.length >= MAX_RUNNING_QUERY_JOBS)
    throw invalidInput(`${MAX_RUNNING_QUERY_JOBS} queries are running as jobs. Wait for one, or use job_stop.`);
  const { timeoutMs: ownTimeoutMs, write } = served.settings;
  const defaultMs = ownTimeoutMs ?? (input.background ? Infinity : settings.timeoutMs);
  const timeoutMs = input.timeoutMs ?? defaultMs;
  const command = oneLine(`${tool.name}: ${(input.sql ?? input.db ?? "").slice(0, MAX_SQL_CHARACTERS)}`);
  const job = new QueryJob({ command, timeoutMs, maxBytes, lines: tool.lines, mayWrite: write });
  const progress: SqlCall["progress"] = {
    report(describe) {
      job.describe = describe;
    },
  };
  const open = async (database: ServedDatabase) => watchedBy(job, queries, database, await database.open());
  const work = tool.execute(given, {
    session,
    maxBytes,
    signal: job.signal,
    progress,
    timeoutMs,
    open,
    inTurn: (database, work) => inTurn(job, database, work),
  });
  const explain = (error: unknown) => {
    const failure = failureResult(error, maxBytes);
    return tool.explainFailure?.(failure, given, session) ?? failure;
  };
  const end = work.then(finishedEnd, (error: unknown) => failedEnd(job, error, explain));
  void end
    .catch((error: unknown) => failedEnd(job, error, (cause) => failureResult(cause, maxBytes)))
    .then((end) => job.finish(end));

  call.progress.report(() => job.describe());
  await waitInCall(job, input, call);
  if (call.signal.aborted) {
    job.stop();
    await settled(work);
  }
  if (job.end || call.signal.aborted) return finishedEnd(await work).answer(maxBytes);
  queries.add(job);
  void job.ended.then(() => {
    job.unreadBytes = jsonBytes(JSON.stringify(job.end?.answer(maxBytes)));
  });
  return joinParts(await queryState(session, job));
}

async function waitInCall(job: QueryJob, input: SqlInput, { session, signal }: ToolCall): Promise<void> {
  if (input.waitMs !== undefined) return job.wait(Math.min(input.waitMs, MAX_WAIT_MS), signal);
  const waitMs = Math.min(session.settings.waitMs, input.background ? BACKGROUND_WAIT_MS : MAX_WAIT_MS);
  do await job.wait(Math.min(waitMs - job.ageMs, BEHIND_JOB_WAIT_MS), signal);
  while (!job.end && !signal.aborted && job.ageMs < waitMs && session.queries.ahead(job).length === 0);
}

function finishedEnd(answer: Answer<ToolResult>): QueryEnd {
  return { is: "finished", answer: typeof answer === "function" ? answer : () => answer };
}

/** Keeps the failure as it will be shown, and not the error, whose message can quote a value of any size. */
function failedEnd(job: QueryJob, thrown: unknown, explain: (error: unknown) => ToolResult): QueryEnd {
  const isStopped = job.signal.aborted && thrown === job.signal.reason;
  const failure = explain(isStopped ? new HawserError("ABORTED", ABORTED_MESSAGE) : thrown);
  const leases = leasesOfFailure(thrown);
  if (!job.signal.aborted || failure.error?.code !== "ABORTED") return { is: "failed", leases, answer: () => failure };
  const { error, note, ...rest } = failure;
  const { code: _, message: __, ...consequences } = error;
  let opening = leases.length > 0 ? "Stopped." : "Stopped, and none of its statements is running.";
  if (leases.some(({ confirmed }) => !confirmed)) opening = "The server has not confirmed the cancel.";
  if (job.plan.mayWrite && !error.written) opening += " Any write that had finished is not undone.";
  const said = note.replace(/^ABORTED: /, "").replace(ABORTED_MESSAGE, "");
  const stopped = { ...rest, ...consequences, leases: failure.leases, outcome: { kind: "stopped" } };
  const answer = { ...stopped, note: `${opening} ${said.trimStart()}`.trimEnd() };
  return { is: "stopped", leases, answer: () => answer };
}
