// A Temporal workflow imports this, so it imports nothing.

/** The pause after so many failures, which doubles with each. `jitter` is the share that may be added at random. */
export function backoff(failures: number, firstMs: number, longestMs: number, jitter = 0): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (jitter > 0 ? 1 + Math.random() * jitter : 1);
}
