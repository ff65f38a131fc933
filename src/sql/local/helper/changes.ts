// Runs a script's plain changes one after another, without waiting for the owner between them.
import { setImmediate } from "node:timers/promises";
import { roundedMs } from "../../../core/async.js";
import { headOfLiteralInsert, insertsLiterals } from "../../changes.js";
import { type FinishedChanges, TRANSACTION } from "../protocol.js";
import type { QuickInsert, RunningTask, StatementOutcome } from "./engine.js";
import type { HelperDatabase } from "./helper-database.js";

/** How long quick inserts may go on before the helper reports them, and looks for an interrupt. */
const SLICE_MS = 4;

export interface ChangeReporter {
  /** Resolves once the kernel has the report, which then outlives a crash. */
  report(finished: Pick<FinishedChanges, "counts" | "durationsMs">, withWarnings: boolean): Promise<void>;
  hasWarnings(): boolean;
}

/**
 * Runs a task's statement and those that follow it. The last one that it starts is not reported, because the task's
 * result is about that one. Each other is reported before the next begins, except for quick inserts. Those are inside
 * a transaction, which a crash undoes whole, so it makes no difference how many of them had run.
 */
export class ChangeRun {
  readonly #database: HelperDatabase;
  readonly #running: RunningTask;
  readonly #reporter: ChangeReporter;
  readonly #statements: string[];
  #at = 0;
  #startedAt = performance.now();
  readonly #counts: (number | null)[] = [];
  readonly #durationsMs: number[] = [];

  constructor(database: HelperDatabase, running: RunningTask, reporter: ChangeReporter) {
    this.#database = database;
    this.#running = running;
    this.#reporter = reporter;
    this.#statements = [running.task.sql, ...(running.task.following ?? [])];
  }

  async run(): Promise<StatementOutcome> {
    const { task, signal } = this.#running;
    let outcome = await this.#database.perform(this.#running);
    try {
      while (this.#at + 1 < this.#statements.length) {
        await setImmediate();
        if (signal.aborted) break;
        const inTransaction = this.#database.stateOf(task.session).own.includes(TRANSACTION);
        const head = inTransaction ? headOfLiteralInsert(this.#sql) : undefined;
        this.#moveOn(outcome);
        await this.#report(true);
        const quick =
          head !== undefined && insertsLiterals(this.#sql, head)
            ? await this.#database.insertQuickly(this.#running, (insert) => this.#slice(head, insert))
            : undefined;
        outcome = quick ?? (await this.#database.perform({ ...this.#running, task: { ...task, sql: this.#sql } }));
      }
      return outcome;
    } finally {
      await this.#report(false);
    }
  }

  get #sql(): string {
    return this.#statements[this.#at] ?? "";
  }

  async #slice(head: string, insert: QuickInsert): Promise<StatementOutcome> {
    for (const until = performance.now() + SLICE_MS; ; ) {
      const pending = insert(this.#sql);
      const outcome = pending instanceof Promise ? await pending : pending;
      const next = this.#statements[this.#at + 1];
      const mustStop = this.#startedAt > until || this.#reporter.hasWarnings() || this.#running.signal.aborted;
      if (mustStop || next === undefined || !insertsLiterals(next, head)) return outcome;
      this.#moveOn(outcome);
    }
  }

  #moveOn({ affectedRows }: StatementOutcome): void {
    const now = performance.now();
    this.#counts.push(affectedRows ?? null);
    this.#durationsMs.push(roundedMs(now - this.#startedAt));
    this.#startedAt = now;
    this.#at++;
  }

  async #report(withWarnings: boolean): Promise<void> {
    if (this.#counts.length === 0) return;
    await this.#reporter.report(
      { counts: this.#counts.splice(0), durationsMs: this.#durationsMs.splice(0) },
      withWarnings,
    );
  }
}
