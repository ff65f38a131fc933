import { setImmediate as nextTurn } from "node:timers/promises";
import { takeShare } from "./patterns/share.js";

/** Cleaning this much takes up to a tenth of a second. */
export const TURN_BYTES = 512 * 1024;

/** Work that yields wherever other work may come between. */
export type Steps<Result> = Generator<void, Result, void>;

/** Takes the first step at once, and each further step in a later turn of the event loop. */
export async function inTurns<Result>(steps: Steps<Result>): Promise<Result> {
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    await nextTurn();
    await takeShare();
  }
}

/** Returns where a slice of `text` that should end at `wanted` can end without splitting a character. */
export function sliceEnd(text: string, wanted: number): number {
  return Math.min((text.codePointAt(wanted - 1) ?? 0) > 0xffff ? wanted + 1 : wanted, text.length);
}
