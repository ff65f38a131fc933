import { setTimeout as sleep } from "node:timers/promises";

const LOOK_MS = 15;

/** Monotonic, and the same in every process. */
export const now = process.versions.bun ? await systemClock() : () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** Bun's own clock counts from the start of its process. */
async function systemClock() {
  const { dlopen } = await import("bun:ffi");
  const { symbols } = dlopen("libc.so.6", { clock_gettime: { args: ["i32", "ptr"], returns: "i32" } });
  const [monotonic, time] = [1, new BigInt64Array(2)];
  return () => {
    symbols.clock_gettime(monotonic, time);
    return Number(time[0]) * 1000 + Number(time[1] / 1000n) / 1000;
  };
}

const TICK_MS = 250;
const STALL_MS = 1000;

/** Returns a function that tells for how long, from now on, this process stood still for a second or more at a time. */
export function watchStalls(signal) {
  let [last, total] = [now(), 0];
  function tick() {
    const gapMs = now() - last;
    if (gapMs > TICK_MS + STALL_MS) total += gapMs - TICK_MS;
    last += gapMs;
    return total;
  }
  const timer = setInterval(tick, TICK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  return tick;
}

/** Looks until `find` gives an empty list or `limitMs` is over, and resolves to the last list. */
export async function untilNone(limitMs, find) {
  for (const end = now() + limitMs; ; await sleep(2 * LOOK_MS)) {
    const late = now() > end;
    const found = await find();
    if (found.length === 0 || late) return found;
  }
}

/** Resolves to the first truthy answer, or to nothing once `over` says so. */
export async function watchFor(find, over) {
  for (; !over(); await sleep(LOOK_MS)) {
    const found = await find();
    if (found) return found;
  }
}
