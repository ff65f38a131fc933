import { oneOf } from "../core/validate.js";

/** The id of every checkpoint whose command changed nothing. Nothing is stored for it. */
export const UNCHANGED = "unchanged";

export interface CheckpointProgress {
  /** How many files have been stored, of `totalFiles` that have to be. */
  files: number;
  totalFiles: number;
}

/** The part of a command's plan that asks for a checkpoint. */
export interface CheckpointPlan {
  /** Whether the command runs even if the checkpoint cannot be made. */
  isOptional: boolean;
  /** The home folder of a host's client, which may differ from that of the host. */
  home: string | undefined;
  onProgress: ((progress: CheckpointProgress) => void) | undefined;
}

export function checkedCheckpoint(value: unknown): boolean | "optional" {
  return oneOf<boolean | "optional">("checkpoint", value, [false, true, "optional"]);
}
