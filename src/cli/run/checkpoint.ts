// What `hawser run` does only with --checkpoint. The bundle of a plain run leaves this file out.
import { within } from "../../core/async.js";
import { HawserError } from "../../core/errors.js";
import type { CheckpointProgress } from "../../exec/checkpoint-option.js";
import type { Execution } from "../../exec/execution.js";
import type { Result } from "../../exec/types.js";
import type { Interrupts } from "../interrupts.js";
import { canRedraw, columnsOf, write } from "../io/print.js";
import { inBackground } from "../io/stdio.js";

const QUIET_MS = 300;
const REDRAW_MS = 100;
const ERASE = "\r\x1b[K";
/** After a second interrupt, the command has been killed, and the record of its changes gets this much longer. */
const LAST_WAIT_MS = 1000;

/** Shows a slow checkpoint on one line of a terminal's stderr, and words its outcome. */
export class CheckpointDisplay {
  #progress: CheckpointProgress | undefined;
  #isDrawn = false;
  #hasStarted = false;

  readonly onProgress = (progress: CheckpointProgress): void => {
    this.#progress = progress;
  };

  /** Resolves to whether the command has started, once the checkpoint is over and the line is erased. */
  async showUntilStart(execution: Execution): Promise<boolean> {
    execution.result.catch(() => undefined);
    const drawAt = performance.now() + QUIET_MS;
    const draw = () => performance.now() >= drawAt && !inBackground() && this.#draw();
    const timer = canRedraw("stderr") ? setInterval(draw, REDRAW_MS) : undefined;
    this.#hasStarted = (await execution.tree) !== undefined;
    clearInterval(timer);
    if (this.#isDrawn) void write("stderr", ERASE);
    return this.#hasStarted;
  }

  /** One interrupt still lets the changes be recorded. A second leaves that to whoever next opens the store. */
  finish(ending: Promise<Result>, interrupts: Interrupts): Promise<Result> {
    const givenUp = interrupts.second.then(async () => {
      await within(LAST_WAIT_MS, ending);
      throw new HawserError("ABORTED", "Interrupted twice. To see what the command changed: hawser changes");
    });
    return Promise.race([ending, givenUp]).catch((error: unknown) => {
      if (error instanceof HawserError && error.code === "CHECKPOINT_FAILED")
        error.message += " To run it with no way to undo it, use --checkpoint-optional.";
      throw error;
    });
  }

  *notices({ outcome, changeSummary, checkpoint, changes = [], warnings }: Result): Generator<string> {
    if (!this.#hasStarted && outcome.kind === "aborted")
      yield "Interrupted during the checkpoint. The command did not run.";
    if (!changeSummary) return;
    yield changeSummary;
    const isAllLost = changes.length === 0 && warnings.some(({ code }) => code === "NOT_RESTORABLE");
    if (!isAllLost) yield `To undo: hawser undo ${checkpoint}   To see the diff: hawser changes ${checkpoint}`;
  }

  #draw(): void {
    const { files, totalFiles } = this.#progress ?? {};
    const line = `hawser: making a checkpoint: ${totalFiles ? `${files} of ${totalFiles} files` : "listing the files"}`;
    // A line that wrapped could not be erased.
    void write("stderr", ERASE + line.slice(0, columnsOf("stderr") - 1));
    this.#isDrawn = true;
  }
}
