import type { ByteString } from "../../files/names.js";
import { type Stat, statOf, yieldSometimes } from "../../files/walk.js";
import { selectBackend } from "../../process/select.js";
import { findKeeper } from "../../programs/keeper.js";
import { type Entry, entriesFrom } from "../entry.js";
import { askProgram } from "../program.js";
import type { IndexFile } from "../store/index-file.js";

export const changedUsOf = ({ ctimeMs }: Pick<Stat, "ctimeMs">): number => Math.floor(ctimeMs * 1000);

/** Whether nothing has written to the path since the entry was made. No program can set a ctime. */
export function isCurrent(entry: Entry | undefined, stat: Stat | undefined): entry is Entry {
  return (
    entry?.ino === stat?.ino && !!entry && !!stat && (entry.changedUs === -1 || entry.changedUs === changedUsOf(stat))
  );
}

/** Lists the paths in the index that may have changed. A new or removed name changes its folder. */
export async function findStale(project: string, index: IndexFile, signal: AbortSignal): Promise<ByteString[]> {
  if ((await selectBackend()).backend.name === "keeper") {
    const argv = [(await findKeeper())(), "hawser-stale", project, index.path];
    const { code, stdout } = await askProgram(argv, { cwd: "/", signal });
    if (code === 0) return stdout.split("\0").slice(0, -1);
  }
  const stale: ByteString[] = [];
  for (const [path, entry] of entriesFrom(await index.read(), "")) {
    await yieldSometimes();
    try {
      if (!isCurrent(entry, statOf(project, path))) stale.push(path);
    } catch {
      stale.push(path); // the scan looks again, and reports a failure that lasts
    }
  }
  return stale;
}
