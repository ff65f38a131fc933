import { HawserError, messageOf } from "../core/errors.js";
import { invalid } from "../core/validate.js";
import type { Tree } from "../process/backend.js";
import type { RunOptions } from "./types.js";

/**
 * Feeds the command until the source ends or the command takes no more. Rejects with `STDIN_FAILED` if the
 * source does, and then leaves stdin open, so that the command cannot take a part for the whole.
 */
export async function feed(tree: Tree, source: NonNullable<RunOptions["stdin"]>): Promise<void> {
  let wanted = true;
  try {
    for await (const chunk of typeof source === "string" || ArrayBuffer.isView(source) ? [source] : source) {
      wanted = await tree.write(toBytes(chunk));
      if (!wanted) return;
    }
    tree.endInput();
  } catch (cause) {
    if (wanted) throw new HawserError("STDIN_FAILED", `The source of stdin failed: ${messageOf(cause)}`, { cause });
  }
}

function toBytes(chunk: unknown): Uint8Array {
  if (typeof chunk === "string") return Buffer.from(chunk);
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  throw invalid("Each chunk", "a Uint8Array or a string", chunk);
}
