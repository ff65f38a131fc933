import type { Warning } from "../core/errors.js";

/** The options of `undo`. An unknown option is refused. */
export interface UndoOptions {
  /** Restores files even if they have changed again. The undo's own checkpoint keeps those changes. Default: `false`. */
  force?: boolean | undefined;
  /** Restores only these files and folders, each relative to the project or absolute. Default: all that changed. */
  paths?: readonly string[] | undefined;
  /** Stops the undo, which then rejects with `ABORTED`. Calling `undo` again finishes it. */
  signal?: AbortSignal | undefined;
}

/** The result of `undo`. */
export interface UndoResult {
  /** The paths that were put back or removed, relative to the project. */
  restored: string[];
  /** The id of the undo's own checkpoint. Undo that one to get the command's changes again. */
  checkpoint: string;
  /** What the undo did, in a few words. It is absent if all files were already as before the command. */
  summary?: string;
  /** What the undo could not put back, such as a folder that was left out, or git's `HEAD`. */
  warnings: Warning[];
}
