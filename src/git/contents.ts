// Lists a worktree's files from the disk itself, because `git status` shows neither a nested `.git` nor the files in a
// submodule that was never initialised. A file's "stamp" is a string that differs after any write to the file.
import { lstatSync } from "node:fs";
import { errnoOf, HawserError, ignoreErrno, messageOf } from "../core/errors.js";
import { type ByteString, pathIn } from "../files/names.js";
import { entriesOf } from "../files/walk.js";
import type { Git } from "./git.js";
import { isSubmodule } from "./trees.js";

interface IndexEntry {
  path: ByteString;
  /** The entry in the form `MODE OID STAGE`. */
  info: string;
  /** Whether the entry is marked assume-unchanged or skip-worktree, so that git does not look at the file. */
  unwatched: boolean;
  /** Whether git expects no file, because the path is a submodule or is left out of a sparse checkout. */
  optional: boolean;
}

export interface Contents {
  index: IndexEntry[];
  /** The paths of the index that are files or links on the disk. */
  present: Set<ByteString>;
  /** The files and links that are not in the index. Sockets, pipes and empty folders hold no work, and are left out. */
  otherFiles: Map<ByteString, { size: number; changedNs: bigint; stamp: string }>;
  /** The submodules whose folders are not empty. */
  submodules: ByteString[];
}

export async function readContents(git: Git): Promise<Contents> {
  const index = (await git.fields("ls-files", "-z", "--stage", "-v")).map(parseIndexEntry);
  const tracked = new Map(index.map(({ path, info }) => [path, info]));
  const contents: Contents = { index, present: new Set(), otherFiles: new Map(), submodules: [] };

  async function visit(folder: ByteString): Promise<void> {
    const entries = await entriesOf(git.cwd, folder);
    if (isSubmodule(tracked.get(folder.slice(0, -1)) ?? "")) {
      if (entries.length > 0) contents.submodules.push(folder.slice(0, -1));
      return;
    }
    for (const [path, { kind }] of entries) {
      if (path === ".git" && kind === "file") continue;
      if (kind === "folder") await visit(path);
      else if (kind !== "file" && kind !== "link") continue;
      else if (tracked.has(path)) contents.present.add(path);
      else contents.otherFiles.set(path, statFile(pathIn(git.cwd, path)));
    }
  }
  await visit("").catch((cause: unknown) => {
    const advice = errnoOf(cause) === "EACCES" ? " Make that path readable, and try again." : "";
    throw new HawserError("GIT_FAILED", `Cannot read all of the worktree: ${messageOf(cause)}.${advice}`, { cause });
  });
  return contents;
}

/** The field starts with a tag, which is `S` for skip-worktree and is in lower case for assume-unchanged. */
function parseIndexEntry(field: ByteString): IndexEntry {
  const tag = field.charAt(0);
  const tab = field.indexOf("\t");
  const info = field.slice(2, tab);
  const optional = tag.toUpperCase() === "S" || isSubmodule(info);
  return { path: field.slice(tab + 1), info, unwatched: tag === "S" || tag !== tag.toUpperCase(), optional };
}

/** Returns an empty stamp if the file does not exist. */
export async function stampOf(path: Buffer): Promise<string> {
  try {
    return statFile(path).stamp;
  } catch (error) {
    return ignoreErrno("ENOENT", "ENOTDIR")(error) ?? "";
  }
}

function statFile(path: Buffer) {
  const { ino, size, mtimeNs, ctimeNs, nlink } = lstatSync(path, { bigint: true });
  // A file that is hard-linked from a package store gets a new ctime whenever another project installs it.
  return { size: Number(size), changedNs: ctimeNs, stamp: `${ino} ${size} ${mtimeNs} ${nlink > 1n ? "" : ctimeNs}` };
}
