import { closeSync, openSync } from "node:fs";
import { basename, dirname } from "node:path";

/** The system cuts a longer one silently, at 104 or 108 bytes. */
const MAX_PATH_BYTES = 103;

/** A name for the socket at `path` that fits its address, however deep the folder lies. Valid until disposed. */
export function socketPath(path: string): { path: string } & Disposable {
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return { path, [Symbol.dispose]() {} };
  if (process.platform !== "linux") {
    throw Object.assign(new Error(`${path} is too long for a socket. Set a shorter HAWSER_HOME`), {
      code: "ENAMETOOLONG",
    });
  }
  const folder = openSync(dirname(path), "r");
  return { path: `/proc/self/fd/${folder}/${basename(path)}`, [Symbol.dispose]: () => closeSync(folder) };
}
