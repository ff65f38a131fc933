import { closeSync, promises as fs, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ignoreErrno } from "../core/errors.js";
import { clean } from "../output/clean.js";
import { Tail } from "../output/tail.js";
import { readBytes } from "./read-bytes.js";
import { runFolder, taskDigest } from "./run-folder.js";

const MAX_LOG_BYTES = 64 * 1024 * 1024;
const PART_BYTES = 256 * 1024;
const TAIL_BYTES = 8 * 1024;

export function logPath(home: string, runKey: string, task: string, attempt: number): string {
  const readable = task.replace(/\W+/g, "-").replace(/^-|-$/g, "");
  return join(runFolder(home, runKey), `${readable}-${taskDigest(task)}.${attempt}.log`);
}

/** Resolves to the next bytes of a log, or to `undefined` if there is no such file. */
export function readLogPart(path: string, from: number): Promise<Buffer | undefined> {
  return readBytes(path, PART_BYTES, from).catch(ignoreErrno("ENOENT"));
}

export async function readLogTail(path: string): Promise<string> {
  const { size } = await fs.stat(path).catch(() => ({ size: 0 }));
  return clean((await readLogPart(path, Math.max(size - TAIL_BYTES, 0)))?.toString() ?? "");
}

/** One attempt's output. The first write creates the file. A failed write ends the log, but not the attempt. */
export class AttemptLog {
  readonly #path: string;
  readonly #onFailure: (error: unknown) => void;
  readonly #tail = new Tail(TAIL_BYTES);
  #file: number | "closed" | undefined;
  #totalBytes = 0;

  constructor(path: string, onFailure: (error: unknown) => void) {
    this.#path = path;
    this.#onFailure = onFailure;
  }

  get tail(): string {
    return this.#tail.text;
  }

  get totalBytes(): number {
    return this.#totalBytes;
  }

  /** Returns the end of what was written after the first `offset` bytes. */
  tailFrom(offset: number): string {
    const { bytes } = this.#tail;
    const earlier = bytes.length - (this.#totalBytes - offset);
    return earlier > 0 ? clean(Buffer.from(bytes.subarray(earlier)).toString()) : this.tail;
  }

  write(data: Uint8Array | string): void {
    const bytes = typeof data === "string" ? Buffer.from(data) : data;
    this.#tail.push(bytes);
    if (this.#totalBytes < MAX_LOG_BYTES) this.#append(bytes.subarray(0, MAX_LOG_BYTES - this.#totalBytes));
    this.#totalBytes += bytes.length;
  }

  /** Writes a message of hawser's own, on a line of its own. */
  notice(message: string): void {
    this.write(`${this.#totalBytes === 0 || this.#tail.bytes.at(-1) === 0x0a ? "" : "\n"}hawser: ${message}\n`);
  }

  /** Appends the end of the output if the log was over its limit, and closes the file. */
  close(): void {
    const excess = this.#totalBytes - MAX_LOG_BYTES;
    const end = this.#tail.bytes.subarray(Math.max(this.#tail.bytes.length - excess, 0));
    const omitted = excess - end.length;
    if (omitted > 0) this.#append(Buffer.from(`\n[hawser: ${omitted} of ${this.#totalBytes} bytes omitted]\n`));
    if (end.length > 0) this.#append(end);
    this.#closeFile();
  }

  #append(bytes: Uint8Array): void {
    if (this.#file === "closed") return;
    try {
      this.#file ??= openSync(this.#path, "w", 0o600);
      writeFileSync(this.#file, bytes);
    } catch (error) {
      this.#closeFile();
      this.#onFailure(error);
    }
  }

  #closeFile(): void {
    if (typeof this.#file === "number") closeSync(this.#file);
    this.#file = "closed";
  }
}
