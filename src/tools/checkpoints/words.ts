// What a model is told of a command's checkpoint. The adapters share this file, so it loads no third-party code.
import { UNCHANGED } from "../../checkpoints/store/record.js";
import type { Warning } from "../../core/errors.js";
import type { Result } from "../../exec/types.js";

const WARNING_CODES: Warning["code"][] = ["NOT_RESTORABLE", "HEAD_MOVED", "CHANGES_UNCERTAIN", "CHECKPOINT_FAILED"];

/** Returns the id of the command's checkpoint, unless the command changed nothing. */
export function storedCheckpoint({ checkpoint }: Pick<Result, "checkpoint">): string | undefined {
  return checkpoint === UNCHANGED ? undefined : checkpoint;
}

/** Returns one sentence, such as `Deleted 214 files under src/ (checkpoint k3x9a01b).`, or none if no file changed. */
export function changeSentences({ changes, changeSummary, checkpoint }: Result): string[] {
  if (changeSummary) return [`${changeSummary} (checkpoint ${checkpoint}).`];
  // The comparison failed, and a warning says why. The files from before the command can still be put back.
  return checkpoint && !changes ? [`Its checkpoint is ${checkpoint}.`] : [];
}

/** The same with the checkpoint's warnings, for a text that does not list all of the result's warnings. */
export function checkpointSentences(result: Result): string[] {
  const warnings = result.warnings.filter(({ code }) => WARNING_CODES.includes(code));
  return [...changeSentences(result), ...warnings.map(({ message }) => message)];
}
