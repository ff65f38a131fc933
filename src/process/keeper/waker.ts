const FIRST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 60_000;

/**
 * Calls `wake` now and then while a launcher has busy keepers. A launcher and a keeper wake each other, but only the owner
 * can help when one is suspended and the other is suspended or dead. The pauses double, so that a long job costs almost nothing.
 */
export class Waker<Keeper> {
  readonly #wake: (keepers: ReadonlySet<Keeper>) => void;
  readonly #keepers = new Set<Keeper>();
  #timer: NodeJS.Timeout | undefined;
  #pauseMs = 0;

  constructor(wake: (keepers: ReadonlySet<Keeper>) => void) {
    this.#wake = wake;
  }

  add(keeper: Keeper): void {
    this.#keepers.add(keeper);
    this.hurry();
  }

  delete(keeper: Keeper): void {
    this.#keepers.delete(keeper);
  }

  /** Schedules the next wake-up after the shortest pause. A timer that already has that pause is kept. */
  hurry(): void {
    if (this.#pauseMs !== FIRST_PAUSE_MS && this.#keepers.size > 0) this.#pause(FIRST_PAUSE_MS);
  }

  #pause(ms: number): void {
    clearTimeout(this.#timer);
    this.#pauseMs = ms;
    this.#timer = setTimeout(() => this.#endPause(), ms).unref();
  }

  #endPause(): void {
    if (this.#keepers.size === 0) {
      this.#pauseMs = 0;
      return;
    }
    this.#wake(this.#keepers);
    this.#pause(Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS));
  }
}
