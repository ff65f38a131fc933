import { deferred, TIMED_OUT, within } from "../../core/async.js";
import { HawserError, messageOf } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import { noLeaseSupport } from "../../exec/command-leases.js";
import { Execution } from "../../exec/execution.js";
import { plan } from "../../exec/plan.js";
import type { Outcome } from "../../exec/types.js";
import { Tail } from "../../output/tail.js";
import type { Stream } from "../../output/types.js";
import { setUpError } from "../../process/start-error.js";
import { type TempFolder, tempFolder } from "../../process/temp-folder.js";
import { type ProgramCommand, programCommand } from "../../programs/command.js";
import { checkFirstOutput } from "../../programs/handshake.js";
import { type HelperLink, listenForHelper } from "./helper-link.js";
import type { ConfineHelper } from "./helper-sandbox.js";
import { interruptFile } from "./protocol.js";

const START_LIMIT_MS = 30_000;
const STDERR_TAIL_BYTES = 8 * 1024;
/** How long to read stderr after the helper has ended, in case a descendant holds it open. */
const DRAIN_MS = 30;

export interface HelperEnd {
  /** It is `undefined` if the helper never ran. */
  outcome: Outcome | undefined;
  /** The error that kept the helper from starting, or the text of hawser's warning about its end. */
  problem?: unknown;
  stderr: string;
  /** hawser killed the helper, so this is not a crash. */
  killed: boolean;
}

/** One helper process, with its own process tree, folder and link to the owner. It does not keep Node alive. */
export class HelperProcess {
  readonly #connection = deferred<HelperLink | undefined>();
  /** Resolves to `undefined` if the helper ends before it connects. */
  readonly connected = this.#connection.promise;
  /** Resolves when the helper's processes are gone, and with them its locks. It never rejects. */
  readonly ended: Promise<HelperEnd>;
  /** Resolves when the helper's folder is gone too. */
  readonly cleaned: Promise<unknown>;
  #killed = false;
  #handshake: { fault: Error | undefined } | undefined;
  #execution: Execution | undefined;
  #folder: TempFolder | undefined;
  readonly #stderr = new Tail(STDERR_TAIL_BYTES);

  constructor(confine?: ConfineHelper) {
    this.ended = this.#run(confine)
      .catch((problem: unknown) => ({ outcome: undefined, problem: setUpError(problem) }))
      .then((end) => {
        const killed = this.#killed && (end.outcome === undefined || end.outcome.kind === "stopped");
        return { ...end, stderr: this.#stderr.text, killed };
      });
    this.cleaned = this.ended.then(() => {
      this.#connection.resolve(undefined);
      return bestEffort("remove a SQL helper's folder", this.#folder?.[Symbol.asyncDispose](), "CLEANUP_FAILED");
    });
  }

  /** Read it only after the helper has connected. */
  get folder(): string {
    return (this.#folder as TempFolder).path;
  }

  terminate(): void {
    this.#killed = true;
    this.#execution?.stop("stopped", 0);
  }

  #onOutput(bytes: Uint8Array, stream: Stream): void {
    if (stream === "stderr" || this.#handshake) {
      this.#stderr.push(bytes);
      return;
    }
    this.#handshake = { fault: checkFirstOutput("sql-helper", bytes) };
    if (this.#handshake.fault) this.terminate();
  }

  async #run(confine: ConfineHelper | undefined): Promise<Pick<HelperEnd, "outcome" | "problem">> {
    const command = helperCommand();
    this.#folder = await tempFolder("sql");
    const { folder } = this;
    using listener = await listenForHelper(folder, confine !== undefined);
    const sandbox = await confine?.(folder, command.argv[0]);
    await using _closesSandbox = sandbox && { [Symbol.asyncDispose]: () => sandbox.close() };
    if (this.#killed) return { outcome: { kind: "stopped" } };

    const execution = new Execution(
      plan(
        command.argv,
        {
          cwd: folder,
          env: {
            ...command.env,
            // Node would spend longer on reading certificates than on the rest of its start. DuckDB does not use them.
            NODE_EXTRA_CA_CERTS: undefined,
            TMPDIR: folder,
            SQLITE_TMPDIR: folder,
            HAWSER_INTERRUPT: interruptFile(folder),
          },
          stderr: "separate",
          onBytes: (bytes, stream) => this.#onOutput(bytes, stream),
          maxOutputBytes: 0,
          maxSpillBytes: 0,
          graceMs: 0,
          drainMs: DRAIN_MS,
          leftovers: "stop",
        },
        sandbox && { shell: { cwd: folder, env: {}, originals: new Map(), sandbox } },
      ),
      { loadLeaseSupport: noLeaseSupport },
    );
    this.#execution = execution;
    const ended = execution.result.then(() => undefined);
    const link = await within(START_LIMIT_MS, Promise.race([listener.accepted, ended]));
    listener[Symbol.dispose]();
    if (link === TIMED_OUT) {
      this.terminate();
      await execution.result;
      const message = `The SQL helper did not start within ${START_LIMIT_MS / 1000} s. Try again.`;
      throw new HawserError("SPAWN_FAILED", message);
    }
    (await execution.tree)?.unref();
    for (const stream of [link?.socket, link?.output]) stream?.unref();
    this.#connection.resolve(link);
    const { outcome, warnings } = await execution.result;
    if (this.#handshake?.fault) throw this.#handshake.fault;
    // At the descriptor limit, Node drops the helper's connection without an error, and the helper exits with 0.
    if (!link && outcome.kind === "exit" && outcome.code === 0) throw setUpError({ code: "EMFILE" });
    return { outcome, problem: warnings.find(({ code }) => code !== "OBSERVER_ABANDONED")?.message };
  }
}

function helperCommand(): ProgramCommand {
  try {
    return programCommand("sql-helper");
  } catch (cause) {
    throw new HawserError("ENGINE_MISSING", `Local SQL cannot start: ${messageOf(cause)}.`, { cause });
  }
}
