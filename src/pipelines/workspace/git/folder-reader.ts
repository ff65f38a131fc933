// Reads the git folders of a workspace. A file is read again only when its inode or ctime changes.
import { createHash } from "node:crypto";
import { promises as fs } from "node:fs";
import { type ByteString, byteStringOf, bytesOf, pathIn, textOf } from "../../../files/names.js";
import { isSameStat, type Stat, statOf, walk } from "../../../files/walk.js";
import type { Git } from "../../../git/git.js";
import { writeBlob, writeFileBlobs } from "../../../git/trees.js";
import { redactText } from "../../../output/redact.js";
import { type GitEntries, type GitEntry, isOwnObject, ROOT_MARK } from "./entries.js";
import { readIndex } from "./index-file.js";

/** A larger file is compared by its inode and ctime, and is stored as it is. */
const MAX_READ_BYTES = 4 * 1024 * 1024;
/** Matches an object, a pack or a file of git-lfs. The name of such a file identifies its contents. */
const NAMED_BY_CONTENT = /\/objects\/(.*\/)?(pack-)?[0-9a-f]{38,}(\.\w+)?$/;
/** Only these files of an object store are saved. The others are temporary, or are derived from these. */
const OBJECT_FILE = /\/([0-9a-f]{38,}|[^./][^/]*\.(pack|idx|keep|promisor))$/;

interface CachedEntry {
  stat: Stat;
  entry: GitEntry;
  /** The contents to store, where they differ from the file's. */
  text?: ByteString;
}

export class FolderReader {
  readonly #root: string;
  readonly #objects: Git;
  #cache = new Map<ByteString, CachedEntry>();

  /** `objects` is the git folder that gets the blobs. */
  constructor(root: string, objects: Git) {
    this.#root = root;
    this.#objects = objects;
  }

  /** `tick` waits for the file system's clock, so that a later write changes the ctime of a file that was just read. */
  async read(gitFolders: readonly ByteString[], secrets: string[] = [], tick?: () => Promise<unknown>) {
    const stats = await this.#walk(gitFolders);
    const isKnown = (path: ByteString, stat: Stat) => isSameStat(stat, this.#cache.get(path)?.stat);
    if (stats.some(([path, stat]) => stat.kind === "file" && !isKnown(path, stat))) await tick?.();
    const cache = new Map<ByteString, CachedEntry>();
    for (const [path, stat] of stats) {
      const known = isKnown(path, stat) ? this.#cache.get(path) : undefined;
      cache.set(path, known ?? (await this.#readEntry(path, stat, secrets)));
    }
    this.#cache = cache;
    return new Map(Array.from(cache, ([path, { entry }]) => [path, entry]));
  }

  changedAtMs(path: ByteString): number {
    return this.#cache.get(path)?.stat.ctimeMs ?? 0;
  }

  /** Resolves to the text of a small file, as the last read found it. */
  async textOf(path: ByteString): Promise<ByteString> {
    return this.#cache.get(path)?.text ?? (await fs.readFile(pathIn(this.#root, path), "latin1"));
  }

  /** Stores the contents of those files that have no blob yet. The files must not have changed since the last read. */
  async withBlobs(entries: GitEntries): Promise<GitEntries> {
    const onDisk: [ByteString, GitEntry][] = [];
    for (const [path, entry] of entries) {
      if (entry.kind !== "file" || entry.blob) continue;
      const text = this.#cache.get(path)?.text;
      if (text === undefined) onDisk.push([path, entry]);
      else entry.blob = await writeBlob(this.#objects, bytesOf(text));
    }
    const paths = onDisk.map(([path]) => `${byteStringOf(this.#root)}/${path}`);
    const blobs = paths.length > 0 ? await writeFileBlobs(this.#objects, paths) : [];
    for (const [index, [, entry]] of onDisk.entries()) entry.blob = blobs[index] as string;
    return entries;
  }

  async #walk(gitFolders: readonly ByteString[]): Promise<[ByteString, Stat][]> {
    const stats: [ByteString, Stat][] = [];
    const add = (stat: Stat, path: ByteString) => {
      const isSaved = stat.kind !== "pipe" && stat.kind !== "other" && (!isOwnObject(path) || OBJECT_FILE.test(path));
      if (isSaved) stats.push([path, stat]);
    };
    for (const folder of gitFolders) {
      const stat = statOf(this.#root, folder);
      if (stat) add(stat, stat.kind === "folder" ? `${folder}/` : folder);
      if (stat?.kind === "folder") await walk(this.#root, `${folder}/`, add);
    }
    return stats;
  }

  async #readEntry(path: ByteString, stat: Stat, secrets: string[]): Promise<CachedEntry> {
    const file = pathIn(this.#root, path);
    const markRoot = (text: ByteString) => text.replaceAll(byteStringOf(this.#root), ROOT_MARK);
    const fileWith = (identity: string): CachedEntry => ({ stat, entry: { kind: "file", mode: stat.mode, identity } });
    if (stat.kind === "folder") return { stat, entry: { kind: "folder", identity: "folder" } };
    if (stat.kind === "link") {
      const target = markRoot(await fs.readlink(file, "latin1"));
      return { stat, entry: { kind: "link", identity: digestOf(target), target } };
    }
    // Git touches an object that it would have written again. The old entry keeps the blob that is already stored.
    if (NAMED_BY_CONTENT.test(path)) return { stat, entry: this.#cache.get(path)?.entry ?? fileWith("object").entry };
    // `git status` rewrites the index without changing its entries.
    const env = { GIT_INDEX_FILE: `${this.#root}/${textOf(path)}` };
    const index = path.endsWith("/index") && (await readIndex(this.#objects.with({ env })));
    if (index) return fileWith(digestOf(JSON.stringify(index)));
    if (stat.size > MAX_READ_BYTES) return fileWith(`${stat.ino}:${stat.ctimeMs}`);
    const bytes = await fs.readFile(file, "latin1");
    const text = bytes.includes(ROOT_MARK) ? bytes : markRoot(redacted(bytes, secrets));
    const { entry } = fileWith(digestOf(`${stat.mode & 0o100} ${text}`));
    return text === bytes ? { stat, entry } : { stat, entry: { ...entry, marked: true }, text };
  }
}

function redacted(text: ByteString, secrets: string[]): ByteString {
  const hasSecret = secrets.some((secret) => text.includes(byteStringOf(secret)));
  return hasSecret ? byteStringOf(redactText(textOf(text), secrets)) : text;
}

function digestOf(text: ByteString): string {
  return createHash("sha256").update(text, "latin1").digest("base64url").slice(0, 22);
}
