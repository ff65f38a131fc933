// What the store keeps of a command that changed something.
import { join } from "node:path";
import type { ByteString } from "../../files/names.js";
import type { Version } from "../entry.js";
import type { Head } from "../scan/git.js";

export { UNCHANGED } from "../../exec/checkpoint-option.js";

/** One path that differs. A version is absent if the path was. */
export interface Difference {
  path: ByteString;
  before?: Version | undefined;
  after?: Version | undefined;
  /** The path was left out, and has moved here. */
  movedTo?: ByteString | undefined;
  /** The folder was left out, and has been replaced or has fewer names in it. */
  hasLostFiles?: true | undefined;
  /** The command made a folder above the path unreadable, so nobody knows what became of the path. */
  isHidden?: true | undefined;
  /** The owner was killed, and the path was written again before the changes were recorded. */
  isOverwritten?: true | undefined;
}

/** This part is written before the command starts. */
export interface Beginning {
  version: 1;
  id: string;
  /** The command, with its secrets redacted. */
  command: string;
  /** The marker of the command's tree. An undo has none. */
  marker?: string | undefined;
  startedAt: number;
  headBefore?: Head | undefined;
  /** For an undo: the checkpoint that it undoes, and whether it covers all paths of that. */
  undoes?: { id: string; isWhole: boolean } | undefined;
}

export interface CheckpointRecord extends Beginning {
  headAfter?: Head | undefined;
  /** Parents come first. */
  differences: Difference[];
  /** Whether other commands ran in the project at the same time. */
  isShared: boolean;
  /** Whether the project had grown past a limit, so that added files are not listed. */
  isIncomplete: boolean;
  /** Present if the owner did not see the end. With `undated`, nothing tells when the command stopped. */
  interrupted?: "dated" | "undated" | undefined;
}

export interface RecordName {
  id: string;
  startedAt: number;
  path: string;
}

export function recordPath(storeFolder: string, { id, startedAt }: Pick<RecordName, "id" | "startedAt">): string {
  return join(storeFolder, "records", `${startedAt}-${id}.json`);
}
