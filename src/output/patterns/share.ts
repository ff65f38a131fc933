// Shares the event loop between scans and everything else, however many waits and searches there are.

import { setImmediate as nextTurn } from "node:timers/promises";

const SHARE_MS = 10;

/** When the first scan of this turn of the event loop began. */
let beganAt: number | undefined;
const waiting: (() => void)[] = [];

/** Await this before a short piece of work. It waits for a later turn of the event loop if scans have used up this one. */
export function takeShare(): Promise<void> {
  return new Promise((resolve) => {
    if (waiting.push(resolve) === 1) void admit();
  });
}

/** Lets one caller go on at a time, so that the time of its work is known before the next begins. */
async function admit(): Promise<void> {
  for (; waiting.length > 0; waiting.shift()) {
    if (beganAt !== undefined && performance.now() - beganAt > SHARE_MS) await nextTurn();
    if (beganAt === undefined) {
      beganAt = performance.now();
      setImmediate(() => (beganAt = undefined));
    }
    waiting[0]?.();
    await undefined;
  }
}
