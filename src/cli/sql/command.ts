import { TIMED_OUT, unlessAborted, within } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { HawserError, messageOf, plainError } from "../../core/errors.js";
import { configure } from "../../core/settings.js";
import { type LazyDatabase, openTarget } from "../../sql/open.js";
import type { Database } from "../../sql/types.js";
import { exitCodeOfSql } from "../exit-codes.js";
import type { Interrupts } from "../interrupts.js";
import { awaitReader, say, WriteFailed } from "../io/print.js";
import { printHelp } from "../subcommand.js";
import { findDatabase } from "./find-database.js";
import { asksForJson, formatOf, HELP, parseSqlFlags, readSql, requestOf, type SqlRequest } from "./flags.js";
import { Printer, type SqlErrorJson } from "./printer.js";
import { TASKS } from "./tasks.js";

/** This wait leaves time to print and exit within 2 s of the signal. */
const CANCEL_WAIT_MS = 1800;
const CLOSE_WAIT_MS = 100;
const LOCAL_CLOSE_AFTER_SIGNAL_MS = 1000;

export async function sql(args: string[], interrupts: Interrupts): Promise<number> {
  const json = asksForJson(args);
  const jsonByDefault = !process.stdout.isTTY && !args.some((arg) => arg.startsWith("--format"));
  const printer = new Printer(json, json || jsonByDefault ? "json" : "table");
  configure({ onWarning: printer.onWarning });
  const opened: Opened = {};
  try {
    const parsed = parseSqlFlags(args);
    if (parsed.values.help) return await printHelp(HELP);
    printer.formatName = formatOf(parsed);
    printer.exact = parsed.values.exact;
    const failure = await untilInterrupted(requestOf(parsed, printer.formatName), printer, opened, interrupts);
    return await finish(printer, failure, interrupts);
  } catch (error) {
    if (error instanceof WriteFailed) throw error;
    return await finish(printer, plainError(error), interrupts);
  } finally {
    printer.abandon();
    if (opened.database) await close(opened.database, interrupts).catch((error: unknown) => say(messageOf(error)));
  }
}

function close(database: Database, interrupts: Interrupts): Promise<unknown> {
  if (database.engine !== "duckdb" && database.engine !== "sqlite") {
    // After an interrupt there is no time left, and the supervisor cleans up when it sees hawser exit.
    return interrupts.signal ? Promise.resolve() : within(CLOSE_WAIT_MS, database.close());
  }
  // A helper merges its write-ahead log into the file as it closes. If the exit comes first, the next writer merges.
  const closing = database.close();
  const afterInterrupt = interrupts.first.then(() => within(LOCAL_CLOSE_AFTER_SIGNAL_MS, closing));
  return Promise.race([closing, afterInterrupt, interrupts.second]);
}

/** Holds the database as soon as it is open, so that an interrupted run can still close it. */
interface Opened {
  database?: LazyDatabase;
}

async function finish(printer: Printer, failure: SqlErrorJson | undefined, interrupts: Interrupts): Promise<number> {
  await awaitReader(Promise.resolve(printer.close(failure)), interrupts).catch((error: unknown) => {
    if (!failure) throw error;
  });
  if (failure) debug("hawser sql failed", { code: failure.code, job: failure.jobId });
  return exitCodeOfSql(failure);
}

async function untilInterrupted(
  request: SqlRequest,
  printer: Printer,
  opened: Opened,
  interrupts: Interrupts,
): Promise<SqlErrorJson | undefined> {
  const abort = new AbortController();
  const work = perform(request, printer, opened, abort.signal).catch((error: unknown) => {
    if (error instanceof WriteFailed && !abort.signal.aborted) throw error;
    return plainError(error);
  });
  await Promise.race([work, interrupts.first]);
  if (!interrupts.signal) return work;

  const ownsJob = !("jobId" in request.task);
  printer.say(ownsJob ? "cancelling. A second signal exits at once." : "cancelling the wait. The job may go on.");
  const message = `Interrupted by ${interrupts.signal}.`;
  abort.abort(new HawserError("ABORTED", message));
  const ended = await Promise.race([within(CANCEL_WAIT_MS, work), interrupts.second.then(() => TIMED_OUT)]);
  const aborted: SqlErrorJson = { code: "ABORTED", message, jobIds: [...printer.jobIds] };
  // Work that had succeeded or failed by then keeps its own result.
  if (typeof ended !== "symbol") return ended?.code === "ABORTED" ? { ...ended, ...aborted } : ended;
  // The statement that is still under way may be the COMMIT.
  if (printer.inTransaction) aborted.transaction = "unknown";
  const id = printer.jobId;
  if (id === undefined || !ownsJob) return { ...aborted, jobId: id };
  const canceller = request.open.supervisor === "optional" ? "a supervisor, if there is one," : "the supervisor";
  const reason = `its end was not confirmed before hawser sql had to exit, and ${canceller} goes on cancelling it`;
  const label = `query on ${opened.database?.label}`;
  return { ...aborted, jobId: id, leases: [{ id, work: label, confirmed: false, failure: "deadline", reason }] };
}

async function perform(
  { db, task, into, output, params, open, limits }: SqlRequest,
  printer: Printer,
  opened: Opened,
  signal: AbortSignal,
): Promise<SqlErrorJson | undefined> {
  const target = await unlessAborted(signal, findDatabase(db, open.config));
  const database = await unlessAborted(signal, openTarget(target, open));
  opened.database = database;
  const subject =
    "source" in task ? await unlessAborted(signal, readSql(task.source)) : "jobId" in task ? task.jobId : task.text;
  if ("source" in task) printer.sql = subject;
  const wait = { signal, onProgress: printer.onProgress, timeoutMs: open.timeoutMs ?? target.timeoutMs };
  printer.hasMaxBytes = limits.maxBytes !== undefined;
  return TASKS[task.is]({ database, printer, wait, params, limits, into, output, open }, subject);
}
