import { constants, createReadStream, openSync, statSync } from "node:fs";
import { Socket } from "node:net";
import bytes from "bytes";
import { HawserError, messageOf } from "./errors.js";

/** All of a UTF-8 source, without its BOM. `what` names it in errors. */
export async function readText(source: AsyncIterable<Uint8Array>, what: string, maxBytes: number): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of source) {
      size += chunk.length;
      if (size > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new HawserError("INVALID_OPTION", `Cannot read ${what}: ${messageOf(cause)}.`, { cause });
  }
  if (size > maxBytes) {
    const limit = bytes.format(maxBytes)?.replace(/B$/, "iB");
    throw new HawserError("INVALID_OPTION", `Cannot read ${what}: it is over the limit of ${limit}.`);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new HawserError("INVALID_OPTION", `Cannot read ${what}: it is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** A read of a silent pipe in Node's thread pool would hold up even `process.exit`. */
export async function* bytesOf(path: string, silenceMs = 0): AsyncGenerator<Uint8Array> {
  if (!statSync(path).isFIFO()) return yield* createReadStream(path);
  const pipe = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  yield* pipe.setTimeout(silenceMs, () => pipe.destroy(new Error(`it was silent for ${silenceMs / 1000} s`)));
}
