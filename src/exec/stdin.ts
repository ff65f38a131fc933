import { deferred } from "../core/deferred.js";
import { HawserError, messageOf } from "../core/errors.js";
import { invalid } from "../core/validate.js";
import type { Tree } from "../process/backend.js";
import type { RunOptions } from "./types.js";

const MAX_PENDING_REPLIES = 64;
const CTRL_D = 4;
/** What sends a typed line or throws it away: Enter, and Ctrl with D, C, U, Z or backslash. */
const LINE_ENDS = [0x0a, 0x0d, CTRL_D, 0x03, 0x15, 0x1a, 0x1c];

/** A command's input. Writes go one at a time, in order, and may come before the command has started. */
export class Input {
  readonly #tree = deferred<Tree | undefined>();
  readonly #terminal: boolean;
  #last: Promise<unknown> = this.#tree.promise;
  #midLine = false;
  #repliesPending = 0;
  #reading: object | undefined;

  constructor(terminal: boolean) {
    this.#terminal = terminal;
  }

  /** With nothing, for a command that never started. Only the first call counts. */
  connect(tree: Tree | undefined): void {
    this.#tree.resolve(tree);
  }

  /** Resolves to false if the command takes no more. */
  write(data: unknown): Promise<boolean> {
    const bytes = toBytes(data);
    return this.#inTurn((tree) => this.#send(tree, bytes));
  }

  /** The terminal's own answers. They are dropped for a program that asks and never reads. */
  reply(text: string): void {
    if (this.#repliesPending >= MAX_PENDING_REPLIES) return;
    this.#repliesPending++;
    void this.#inTurn((tree) => tree.write(Buffer.from(text))).then(() => this.#repliesPending--);
  }

  /** In a terminal, a first Ctrl-D only ends a line that is under way. */
  end(): Promise<unknown> {
    return this.#inTurn(async (tree) => {
      if (this.#terminal) return this.#send(tree, Buffer.alloc(this.#midLine ? 2 : 1, CTRL_D));
      tree.endInput();
      return true;
    });
  }

  /**
   * Feeds the command until the source ends or the command takes no more. Rejects with `STDIN_FAILED` if the
   * source does, and then leaves stdin open, so that the command cannot take a part for the whole.
   */
  async feed(source: NonNullable<RunOptions["stdin"]>, thenEnd: boolean): Promise<void> {
    let wanted = true;
    try {
      if (typeof source === "string" || ArrayBuffer.isView(source)) void this.write(source);
      else {
        this.#reading = source;
        for await (const chunk of source) {
          wanted = await this.write(chunk);
          if (!wanted) return;
        }
      }
      if (thenEnd) void this.end();
    } catch (cause) {
      if (wanted) throw new HawserError("STDIN_FAILED", `The source of stdin failed: ${messageOf(cause)}`, { cause });
    } finally {
      this.#reading = undefined;
    }
  }

  /** Leaving a loop over a stream destroys it, but only at its next chunk, and until then it keeps Node alive. */
  release(): void {
    this.connect(undefined);
    (this.#reading as { destroy?: () => void } | undefined)?.destroy?.();
  }

  #send(tree: Tree, bytes: Uint8Array): Promise<boolean> {
    if (bytes.length > 0) this.#midLine = !LINE_ENDS.includes(bytes.at(-1) ?? 0);
    return tree.write(bytes);
  }

  #inTurn(work: (tree: Tree) => Promise<boolean>): Promise<boolean> {
    const turn = this.#last.then(() => this.#tree.promise).then((tree) => (tree ? work(tree) : false));
    this.#last = turn;
    return turn;
  }
}

function toBytes(chunk: unknown): Uint8Array {
  if (typeof chunk === "string") return Buffer.from(chunk);
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  throw invalid("Input", "a Uint8Array or a string", chunk);
}
