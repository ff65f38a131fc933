// Finds a record by its id without listing any folder. The link is a file, `ids/ID`, with the store's folder and the record's time.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { namesIn, PRIVATE_FILE, unlessMissing } from "./files.js";
import { bytesOnDisk } from "./objects.js";
import { type RecordName, recordPath } from "./record.js";

export const LINK_BYTES = bytesOnDisk(1);
const IDS = "ids";
const ID = /^\w{1,64}$/;
const LINK = /^([\da-f]+)\/(\d+)$/;

export function addLink(storeFolder: string, { id, startedAt }: Pick<RecordName, "id" | "startedAt">): void {
  const folder = join(dirname(storeFolder), IDS);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, id), `${basename(storeFolder)}/${startedAt}`, { mode: PRIVATE_FILE });
}

/** `undefined` does not prove that there is no such record, because earlier versions made no links. */
export function followLink(storesFolder: string, id: string): (RecordName & { storeFolder: string }) | undefined {
  const text = ID.test(id) ? unlessMissing(() => readFileSync(join(storesFolder, IDS, id), "utf8")) : undefined;
  const [, store, time] = LINK.exec(text ?? "") ?? [];
  if (!store) return undefined;
  const [storeFolder, startedAt] = [join(storesFolder, store), Number(time)];
  const path = recordPath(storeFolder, { id, startedAt });
  return existsSync(path) ? { id, startedAt, path, storeFolder } : undefined;
}

export function removeDeadLinks(storesFolder: string): void {
  for (const id of namesIn(join(storesFolder, IDS))) {
    if (!followLink(storesFolder, id)) rmSync(join(storesFolder, IDS, id), { force: true });
  }
}
