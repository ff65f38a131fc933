const FIRST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 60_000;

/**
 * Wakes a launcher now and then while it has commands. A launcher and a keeper wake each other, but only the owner can
 * help when both are suspended. The pauses double, so that a long job costs almost nothing.
 */
export class Waker {
  readonly #wake: () => void;
  readonly #commands = new Set<object>();
  #timer: NodeJS.Timeout | undefined;
  #pauseMs = 0;

  constructor(wake: () => void) {
    this.#wake = wake;
  }

  add(command: object): void {
    this.#commands.add(command);
    // Commands in a row share one timer.
    if (this.#pauseMs !== FIRST_PAUSE_MS) this.#pause(FIRST_PAUSE_MS);
  }

  delete(command: object): void {
    this.#commands.delete(command);
  }

  #pause(ms: number): void {
    clearTimeout(this.#timer);
    this.#pauseMs = ms;
    this.#timer = setTimeout(() => this.#endPause(), ms).unref();
  }

  #endPause(): void {
    if (this.#commands.size === 0) {
      this.#pauseMs = 0;
      return;
    }
    this.#wake();
    this.#pause(Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS));
  }
}
