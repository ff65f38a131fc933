export const OBSERVER_TIMEOUT_MS = 1000;
/** For work that is meant to end in another way. Long enough that it never hides a leak from the check. */
export const LAST_RESORT_MS = 15_000;
export const LOCAL_TIMEOUT_MS = 5000;

export const timeoutOf = (work) => (work.ending === "timeout" ? work.lifeMs : LAST_RESORT_MS);

export function limits(work, { signal }) {
  return { signal, timeoutMs: timeoutOf(work), graceMs: work.graceMs, observerTimeoutMs: OBSERVER_TIMEOUT_MS };
}
