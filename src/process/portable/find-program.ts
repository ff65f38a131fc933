import { accessSync, closeSync, constants, existsSync, openSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { errnoOf } from "../../core/errors.js";
import type { TreeRequest } from "../backend.js";
import { directoryError, startError } from "../start-error.js";

/** ELF, Mach-O in its kinds, and the Windows programs that WSL runs. */
const BINARY_MAGICS = ["\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba", "MZ"];

/** Checks what `spawn` would blur: it says ENOENT for a missing directory, program and interpreter alike. */
export function findProgram(request: Pick<TreeRequest, "argv" | "cwd" | "searchPath">): string {
  try {
    accessSync(`${request.cwd}/.`, constants.X_OK);
  } catch (error) {
    throw directoryError(errnoOf(error) ?? "EINVAL", request.cwd);
  }
  const [name] = request.argv;
  const folders = name.includes("/") ? [""] : request.searchPath.split(":");
  const present = folders.map((folder) => resolve(request.cwd, folder, name)).filter(existsSync);
  if (present.length === 0) throw startError("look-up", "ENOENT", request);
  const program = present.find(isExecutable);
  if (!program) throw startError("exec", "EACCES", request);
  if (hasUnknownFormat(program)) throw startError("exec", "ENOEXEC", request);
  return program;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** `spawn` would hand such a file to /bin/sh. */
function hasUnknownFormat(path: string): boolean {
  let fd: number | undefined;
  try {
    fd = openSync(path, "r");
    const buffer = Buffer.alloc(64);
    const start = buffer.toString("latin1", 0, readSync(fd, buffer));
    return !/^#![ \t]*\S/.test(start) && !BINARY_MAGICS.some((magic) => start.startsWith(magic));
  } catch {
    return false; // a program may be executable without being readable
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
