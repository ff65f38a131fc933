import type { UndoOptions, UndoResult } from "../checkpoints/types.js";
import { loadCheckpoints } from "./load-checkpoints.js";

/**
 * Puts back the files that a command changed. `id` is the command's `Result.checkpoint`. If a file has changed again
 * since the command, nothing is touched, and the call rejects with `UNDO_CONFLICT` unless you pass `force`.
 */
export async function undo(id: string, options: UndoOptions = {}): Promise<UndoResult> {
  return (await loadCheckpoints()).undoCheckpoint(id, options);
}
