// The index holds a project's tree as the last scan saw it. It is replaced and never changed, so a hard link to it is a
// checkpoint that takes no space. native/stale.c reads it too.
//
// Each line ends in a NUL. The first is `hawser-index 1 ID LENGTH`, with the number of bytes that follow it. Then comes
// one line for each entry, after that of its folder: `INODE CTIME KIND MODE UID GID SIZE BIRTH LEFT_OUT FLAGS CONTENT`,
// a tab, and the path.
import { closeSync, fstatSync, openSync, readFileSync, readSync } from "node:fs";
import { newJobId } from "../../core/identity.js";
import { type ByteString, bytesOf } from "../../files/names.js";
import { yieldSometimes } from "../../files/walk.js";
import { childPath, type Entry, foldersFrom, type LeftOut, parentPath } from "../entry.js";
import { unlessMissing, writeWhole } from "./files.js";

const HEADER = /^hawser-index 1 (\w+) (\d+)\0/;
const MAX_HEADER_BYTES = 64;

/** The last two trees stay in memory. They are usually those before and after a command, and share nearly all entries. */
const recent = new Map<string, Entry | undefined>();

function remember(id: string, root: Entry | undefined): void {
  recent.delete(id);
  recent.set(id, root);
  for (const old of [...recent.keys()].slice(0, -2)) recent.delete(old);
}

export class IndexFile {
  readonly path: string;
  /** Two indexes with the same id are the same. */
  readonly id: string;

  private constructor(path: string, id: string) {
    this.path = path;
    this.id = id;
  }

  /** Returns `undefined` if the file is missing or is not whole. */
  static open(path: string): IndexFile | undefined {
    const descriptor = unlessMissing(() => openSync(path, "r"));
    if (descriptor === undefined) return undefined;
    try {
      const start = Buffer.alloc(MAX_HEADER_BYTES);
      readSync(descriptor, start);
      const [header = "", id, length] = HEADER.exec(start.toString("latin1")) ?? [];
      return id && fstatSync(descriptor).size === header.length + Number(length) ? new IndexFile(path, id) : undefined;
    } finally {
      closeSync(descriptor);
    }
  }

  static async write(path: string, root: Entry | undefined): Promise<IndexFile> {
    const blocks = root ? [bytesOf(lineOf("", root))] : [];
    for (const [name, folder] of foldersFrom(root)) {
      await yieldSometimes();
      blocks.push(linesOfChildren(name, folder));
    }
    const [id, length] = [newJobId(), blocks.reduce((sum, block) => sum + block.length, 0)];
    writeWhole(path, Buffer.concat([bytesOf(`hawser-index 1 ${id} ${length}\0`), ...blocks]));
    remember(id, root);
    return new IndexFile(path, id);
  }

  /** Resolves to the root, or to `undefined` if the project did not exist. */
  async read(): Promise<Entry | undefined> {
    const root = recent.has(this.id) ? recent.get(this.id) : await parseIndex(readFileSync(this.path));
    remember(this.id, root);
    return root;
  }
}

async function parseIndex(bytes: Buffer): Promise<Entry | undefined> {
  const text = bytes.toString("latin1");
  const folders = new Map<ByteString, Entry>();
  let at = text.indexOf("\0") + 1;
  const pathAt = (line: number) => text.slice(text.indexOf("\t", line) + 1, text.indexOf("\0", line));
  function takeEntry(path: ByteString): Entry {
    const tab = text.indexOf("\t", at);
    const entry = parseEntry(text.slice(at, tab));
    if (entry.children) folders.set(path, entry);
    at = tab + path.length + 2;
    return entry;
  }
  if (at < text.length) takeEntry("");
  // The lines of one folder's children follow each other.
  while (at < text.length) {
    await yieldSometimes();
    const [start, parent] = [at, parentPath(pathAt(at))];
    const folder = folders.get(parent);
    for (let path = pathAt(at); at < text.length && parentPath(path) === parent; path = pathAt(at)) {
      const entry = takeEntry(path);
      folder?.children?.set(path.slice(parent ? parent.length + 1 : 0), entry);
    }
    if (folder) writtenLines.set(folder, bytes.subarray(start, at));
  }
  return folders.get("");
}

/** A folder that has not changed is the same object as in the last tree, so its lines need not be made again. */
const writtenLines = new WeakMap<Entry, Buffer>();

function linesOfChildren(path: ByteString, folder: Entry): Buffer {
  const lines =
    writtenLines.get(folder) ??
    bytesOf(Array.from(folder.children ?? [], ([name, entry]) => lineOf(childPath(path, name), entry)).join(""));
  writtenLines.set(folder, lines);
  return lines;
}

function lineOf(path: ByteString, entry: Entry): string {
  const { ino, changedUs, kind, mode, uid, gid, size, bornMs, leftOut = "", content } = entry;
  const flags = `${entry.isPartial ? "p" : ""}${entry.isIgnored ? "i" : ""}`;
  return `${ino} ${changedUs} ${kind} ${mode} ${uid} ${gid} ${size} ${bornMs} ${leftOut} ${flags} ${content}\t${path}\0`;
}

function parseEntry(fields: string): Entry {
  const [ino, changedUs, kind, mode, uid, gid, size, bornMs, leftOut, flags = "", content = ""] = fields.split(" ");
  return {
    kind: kind as Entry["kind"],
    mode: Number(mode),
    uid: Number(uid),
    gid: Number(gid),
    size: Number(size),
    content,
    leftOut: (leftOut || undefined) as LeftOut | undefined,
    ino: Number(ino),
    bornMs: Number(bornMs),
    changedUs: Number(changedUs),
    children: kind === "folder" ? new Map() : undefined,
    isPartial: flags.includes("p"),
    isIgnored: flags.includes("i"),
  };
}
