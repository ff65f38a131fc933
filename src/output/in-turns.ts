import { setImmediate as nextTurn } from "node:timers/promises";

const LF = 0x0a;
/** Cleaning this much takes up to a tenth of a second. */
export const TURN_BYTES = 512 * 1024;

/** Cleans a large text in runs of whole lines, and lets the event loop turn between them. */
export async function cleanInTurns(bytes: Buffer, clean: (lines: Buffer, isFirst: boolean) => string): Promise<string> {
  let text = "";
  for (let from = 0, to = 0; from < bytes.length; from = to) {
    to = bytes.indexOf(LF, from + TURN_BYTES) + 1 || bytes.length;
    text += clean(bytes.subarray(from, to), from === 0);
    await nextTurn();
  }
  return text;
}
