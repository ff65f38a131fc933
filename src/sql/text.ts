import bytes from "bytes";
import { HawserError, messageOf } from "../core/errors.js";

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
