// Gives restored files the times, modes and links that they had.
import { chmodSync, promises as fs, lchownSync, lutimesSync } from "node:fs";
import { run } from "../../../commands/run.js";
import { HawserError, ignoreErrno } from "../../../core/errors.js";
import { type ByteString, byteStringOf, bytesOf, pathIn } from "../../../files/names.js";
import { linkOnTheWay, statOf, yieldSometimes } from "../../../files/walk.js";
import type { CheckoutDefaults } from "../../model.js";
import type { Listing } from "./listing.js";
import { defaultMode, impliedFolders, type Metadata, microseconds, savedEntries } from "./metadata.js";

const MKFIFO_TIMEOUT_MS = 60_000;

/** The workspace must already have the right files, and `listing` must list them. */
export async function applyMetadata(root: string, listing: Listing, defaults: CheckoutDefaults, wanted: Metadata) {
  // The install, or another step of a group, may have put a link where a folder was. The listing follows no link.
  const metadata = new Map([...wanted].filter(([path]) => listing.seen.has(path) || !linkOnTheWay(root, path)));
  await removeStrays(root, listing, metadata);
  await makeEntries(root, listing, metadata);
  // A folder comes after its contents, because its mode may forbid any further change inside it.
  const paths = new Set([...savedEntries(listing).map(([path]) => path), ...metadata.keys()]);
  for (const path of [...paths].sort().reverse()) {
    await yieldSometimes();
    const stat = statOf(root, path);
    if (!stat) continue;
    const file = pathIn(root, path);
    const { owner, mode = defaultMode(stat, defaults), time = defaults.time * 1e6 } = metadata.get(path) ?? {};
    const [uid, gid] = owner?.split(":").map(Number) ?? [];
    if (uid !== undefined && gid !== undefined) lchownSync(file, uid, gid);
    if (stat.kind !== "link" && (owner || mode !== stat.mode)) chmodSync(file, mode);
    // Node truncates a time to microseconds. It reads a negative number as the present, so the time is a string.
    // Node 24 keeps the extra half, so a whole second, such as the time of the checkout, must not get it.
    const seconds = `${(time + (time % 1e6 === 0 ? 0 : Math.sign(time) / 2)) / 1e6}`;
    if (time !== microseconds(stat)) lutimesSync(file, seconds, seconds);
  }
}

/** Removes the empty folders and the pipes that the checkout or the install made, but that a step had removed. */
async function removeStrays(root: string, listing: Listing, metadata: Metadata): Promise<void> {
  const implied = impliedFolders(listing);
  for (const path of [...listing.others.keys()].sort().reverse()) {
    const { empty, pipe } = metadata.get(path) ?? {};
    if (implied.has(path) || empty || pipe) continue;
    if (!path.endsWith("/")) await fs.rm(pathIn(root, path));
    // A folder that holds ignored files stays.
    else await fs.rmdir(pathIn(root, path)).catch(ignoreErrno("ENOTEMPTY"));
  }
}

async function makeEntries(root: string, listing: Listing, metadata: Metadata): Promise<void> {
  const kindOf = (path: ByteString) => (listing.files.get(path) ?? listing.outputs.get(path))?.kind;
  const pipes: ByteString[] = [];
  for (const [path, { empty, pipe, sameAs, target }] of metadata) {
    const file = pathIn(root, path);
    // In a group, another step may have put a file in the folder's place.
    if (empty) await fs.mkdir(file, { recursive: true }).catch(ignoreErrno("EEXIST", "ENOTDIR"));
    if (pipe && !listing.others.has(path)) pipes.push(path);
    if (sameAs !== undefined && kindOf(path) === "file" && kindOf(sameAs) === "file") {
      await fs.rm(file);
      await fs.link(pathIn(root, sameAs), file);
    }
    if (target !== undefined && kindOf(path) === "link") {
      await fs.rm(file);
      await fs.symlink(bytesOf(byteStringOf(root) + target), file);
    }
  }
  if (pipes.length === 0) return;
  const stdin = bytesOf(pipes.map((path) => `./${path}\0`).join(""));
  const options = { cwd: root, stdin, timeoutMs: MKFIFO_TIMEOUT_MS, maxSpillBytes: 0 };
  const { ok, output } = await run(["xargs", "-0", "mkfifo"], options);
  if (!ok) throw new HawserError("WORKSPACE_LOST", `A named pipe could not be restored: ${output.text.trim()}`);
}
