// An editor or a job may write to a file after the undo has saved it. The undo must not replace that work.
import { lstatSync, readFileSync } from "node:fs";
import type { HeldFolder } from "../../files/held-folder.js";
import type { ByteString } from "../../files/names.js";
import { shownPath } from "../describe.js";
import type { Entry } from "../entry.js";
import { changedUsOf } from "../scan/stale.js";
import type { Objects } from "../store/objects.js";

/** Throws if `path` is a file with other bytes than `saved`, which is what the undo's own checkpoint has of it. */
export function refuseUnsaved(held: HeldFolder, objects: Objects, path: ByteString, saved: Entry | undefined): void {
  const stat = lstatSync(held.reach(path), { throwIfNoEntry: false });
  if (!stat?.isFile()) return;
  if (saved?.kind === "file" && saved.size === stat.size) {
    if (saved.leftOut || (saved.ino === stat.ino && saved.changedUs === changedUsOf(stat))) return;
    // Replacing one of two hard links changes the ctime of the other.
    if (readFileSync(held.reach(path)).equals(Buffer.concat([...objects.read(saved.content)]))) return;
  }
  throw new Error(`something else wrote to ${shownPath(path)} during the undo`);
}
