// The tasks of `hawser sql`. A task throws its failure, or returns the failure if it has printed an answer too.
import { describeLease } from "../../core/cancelled.js";
import { counted, shorten } from "../../core/words.js";
import { Script } from "../../sql/script.js";
import type { Check } from "../../sql/types.js";
import type { SqlCommandContext } from "./context.js";
import type { SqlRequest } from "./flags.js";
import type { SqlErrorJson } from "./printer.js";
import { runScript } from "./script.js";

const MAX_STATEMENT_SHOWN = 56;

type Task = (context: SqlCommandContext, subject: string) => Promise<SqlErrorJson | undefined>;

export const TASKS: Record<SqlRequest["task"]["is"], Task> = {
  async run(context, sql) {
    if (context.into) await (await import("./into.js")).copyInto(context, sql, context.into);
    else if (context.output) await (await import("./output.js")).saveOutput(context, sql, context.output);
    else await runScript(context, sql);
    return undefined;
  },

  async "dry-run"({ database, printer, wait, params }, sql) {
    if (params.length > 0) new Script(sql, database.dialect).requireOne("--param");
    const checks = await database.check(sql, wait);
    await printer.answer({ statements: checks }, checks.flatMap(checkLines));
    const failed = checks.filter(({ status }) => status === "failed");
    const [first] = failed;
    if (first?.status !== "failed") return undefined;
    const { line, serverCode, position } = first;
    const message = `${failed.length} of ${counted(checks.length, "statement")} failed. Line ${line}: ${first.message}`;
    return { code: "QUERY_FAILED", message, serverCode, position, line };
  },

  async detach({ database, printer, wait, params }, sql) {
    const detached = await database.detach(sql, { ...wait, params });
    printer.warn(detached.warnings);
    await printer.answer({ ...detached, detached: true }, [detached.jobId]);
    return undefined;
  },

  async tables(context, search) {
    await (await import("./schema.js")).printTables(context, search);
    return undefined;
  },

  async describe(context, name) {
    await (await import("./schema.js")).printDescription(context, name);
    return undefined;
  },

  async status({ database, printer, wait }, jobId) {
    const { error, ...job } = await database.jobStatus(jobId, wait);
    await printer.answer(job, [job.state]);
    if (job.outcome !== "failed") return undefined;
    return { code: "QUERY_FAILED", message: "The job failed.", ...error, jobId };
  },

  async result({ database, printer, wait, limits }, jobId) {
    await printer.expectResults(false);
    await printer.end(await database.jobResult(jobId, { ...wait, ...limits, onRows: printer.onRows }));
    return undefined;
  },

  async cancel({ database, printer, wait }, jobId) {
    const lease = await database.cancelJob(jobId, wait);
    await printer.answer(lease, lease.confirmed ? [describeLease(lease)] : []);
    if (lease.confirmed) return undefined;
    // A detached job is in no ledger, so `hawser reconcile` would not help.
    const message = describeLease(lease, " Try --cancel again.");
    return { code: "CLEANUP_FAILED", message, jobId };
  },
};

function checkLines(check: Check): string[] {
  const shown = shorten(check.text.replace(/\s+/g, " "), MAX_STATEMENT_SHOWN);
  const reasons = check.status === "ok" ? [] : check.message.split("\n").map((line) => `${" ".repeat(11)}${line}`);
  return [`${check.status.padEnd(9)}  line ${check.line}: ${shown}`, ...reasons];
}
