import { TIMED_OUT, within } from "../core/deadline.js";
import { HawserError } from "../core/errors.js";

/** One call of a user's `onEvent`. Rejects with what it threw, or with `OBSERVER_TIMEOUT`. */
export async function notify<Event>(
  onEvent: ((event: Event) => unknown) | undefined,
  event: Event,
  timeoutMs: number,
): Promise<void> {
  const returned = onEvent?.(event);
  if (Object(returned) !== returned || (await within(timeoutMs, Promise.resolve(returned))) !== TIMED_OUT) return;
  const message = `A call of onEvent did not settle within ${timeoutMs} ms. Raise observerTimeoutMs if it needs longer.`;
  throw new HawserError("OBSERVER_TIMEOUT", message);
}
