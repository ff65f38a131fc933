// What `hawser sql` can be asked to do. Each throws its failure, or returns one that goes with its answer.

import { describeLease } from "../../core/cancelled.js";
import { counted, shorten } from "../../core/words.js";
import type { Check, Database, Statement, WaitOptions } from "../../sql/types.js";
import { usageError } from "../flags.js";
import type { Failure } from "./failure.js";
import type { SqlRequest } from "./flags.js";
import type { Printer } from "./printer.js";

const MAX_STATEMENT_SHOWN = 56;

export interface Context extends Pick<SqlRequest, "params" | "caps" | "into" | "open"> {
  database: Database;
  printer: Printer;
  /** Has a timeout only if the user gave one. */
  wait: WaitOptions;
}

type Task = (context: Context, sqlOrJobId: string) => Promise<Failure | undefined>;

export const TASKS: Record<SqlRequest["task"]["is"], Task> = {
  async run(context, sql) {
    const { database, printer, wait, params, caps } = context;
    const statements = statementsOf(context, sql);
    if (context.into) {
      if (statements[1]) throw usageError(`--into copies one statement's rows, but the SQL has ${statements.length}.`);
      await (await import("./into.js")).copyInto(context, sql, context.into);
      return undefined;
    }
    await printer.expectResults(statements.length);
    for (const statement of statements) {
      printer.begin(statement.line);
      await printer.end(await database.query(statement, { ...wait, ...caps, params, onRows: printer.onRows }));
    }
    return undefined;
  },

  async "dry-run"(context, sql) {
    const { database, printer, wait } = context;
    statementsOf(context, sql);
    const checks = await database.check(sql, wait);
    await printer.answer({ statements: checks }, checks.flatMap(checkLines));
    const failed = checks.filter(({ status }) => status === "failed");
    const [first] = failed;
    if (first?.status !== "failed") return undefined;
    const { line, serverCode } = first;
    const message = `${failed.length} of ${counted(checks.length, "statement")} failed. Line ${line}: ${first.message}`;
    return { code: "QUERY_FAILED", message, serverCode, line };
  },

  async detach({ database, printer, wait, params }, sql) {
    const detached = await database.detach(sql, { ...wait, params });
    printer.warn(detached.warnings);
    await printer.answer({ ...detached, detached: true }, [detached.jobId]);
    return undefined;
  },

  async status({ database, printer, wait }, jobId) {
    const { error, ...job } = await database.jobStatus(jobId, wait);
    await printer.answer(job, [job.state]);
    if (job.outcome !== "failed") return undefined;
    return { code: "QUERY_FAILED", message: "The job failed.", ...error, jobId };
  },

  async result({ database, printer, wait, caps }, jobId) {
    await printer.expectResults(1);
    await printer.end(await database.jobResult(jobId, { ...wait, ...caps, onRows: printer.onRows }));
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

function statementsOf({ database, params }: Context, sql: string): Statement[] {
  const statements = database.statements(sql);
  if (statements.length === 0) throw usageError("The SQL has no statement.");
  if (statements.length > 1 && params.length > 0) {
    throw usageError(`With --param there can be one statement, but the SQL has ${statements.length}.`);
  }
  return statements;
}

function checkLines(check: Check): string[] {
  const text = check.text.replace(/\s+/g, " ");
  const shown = shorten(text, MAX_STATEMENT_SHOWN);
  const reasons = check.status === "ok" ? [] : check.message.split("\n").map((line) => `${" ".repeat(11)}${line}`);
  return [`${check.status.padEnd(9)}  line ${check.line}: ${shown}`, ...reasons];
}
