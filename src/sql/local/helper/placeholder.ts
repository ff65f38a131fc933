import { HawserError } from "../../../core/errors.js";
import { UncheckableError } from "../../check.js";
import { DIALECTS, leadingWords } from "../../lex.js";
import type { HelperSetup, HelperTask } from "../protocol.js";
import {
  type Engine,
  type EngineSession,
  perform,
  type ResultSink,
  type RunningTask,
  type StatementOutcome,
} from "./engine.js";

/** The statements that scripts begin with. They succeed at a wrong path too, and are safe to repeat. */
const PREAMBLE = ["begin", "start", "savepoint", "release", "commit", "end", "rollback", "set", "reset", "pragma"];
const NO_OUTPUT: ResultSink = { begin() {}, warn() {}, columns() {}, rows: async () => undefined, wanted: 0 };

/**
 * An empty in-memory database that takes the place of a missing file, so that a mistyped path creates nothing. It is
 * used until a statement needs the file and is valid in a new database.
 */
export class PlaceholderDatabase {
  readonly engine: Engine;
  readonly session: EngineSession;
  readonly #preamble: HelperTask[] = [];
  readonly #setup: HelperSetup;

  constructor(setup: HelperSetup, inMemory: Engine, { access }: HelperTask) {
    this.#setup = setup;
    this.engine = inMemory;
    this.session = inMemory.session(access);
  }

  /** Resolves to `undefined`, without running the statement, if it needs the file. */
  async perform(running: RunningTask): Promise<StatementOutcome | undefined> {
    const { task, signal } = running;
    try {
      await this.engine.open();
      const effect = task.op === "run" && !task.readOnly ? await this.#effectOf(task, signal) : "read";
      const [verb = ""] = leadingWords(task.sql, DIALECTS[this.#setup.engine], 1);
      if (effect === "write" || (effect === "state" && !PREAMBLE.includes(verb))) return undefined;
      const outcome = await perform(this.session, running);
      if (effect === "state") this.#preamble.push(task);
      return outcome;
    } catch (error) {
      const hint = `\nThere is no database ${this.#setup.path} yet, and none was made. Check the path.`;
      if (error instanceof HawserError && !this.#setup.isScratch) error.message += hint;
      throw error;
    }
  }

  /** Repeats the preamble in the session of the real file. A retry continues where a failure stopped it. */
  async moveTo(session: EngineSession): Promise<void> {
    for (const preamble = this.#preamble; preamble[0]; preamble.shift()) {
      await perform(session, { task: preamble[0], output: NO_OUTPUT, signal: new AbortController().signal });
    }
  }

  async close(): Promise<void> {
    this.session.close();
    await this.engine.release();
  }

  #effectOf({ sql }: HelperTask, signal: AbortSignal): Promise<string> {
    return this.session
      .check(sql, signal)
      .catch((error: unknown) => (error instanceof UncheckableError ? "write" : Promise.reject(error)));
  }
}
