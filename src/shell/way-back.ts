// After `cd ~`, no command could have a checkpoint, not even the `cd` that leads back. So the shell goes back by itself.
import { HawserError } from "../core/errors.js";
import type { ShellState } from "./state.js";

export class WayBack {
  readonly #state: ShellState;
  readonly #start: string;
  /** The directory of the last command that had a checkpoint in the shell's own directory, and in one that it named. */
  readonly #last: { own?: string; named?: string } = {};

  constructor(state: ShellState) {
    this.#state = state;
    this.#start = state.cwd;
  }

  noteCheckpoint(cwd: string, isOwn: boolean): void {
    this.#last[isOwn ? "own" : "named"] = cwd;
  }

  /** Call this when no checkpoint could be made in the shell's directory. Returns the error for the caller. */
  leave(failure: HawserError): HawserError {
    const { own, named } = this.#last;
    const [from, to] = [this.#state.cwd, own ?? named ?? this.#start];
    if (to === from) return failure;
    this.#state.cwd = to;
    const move = `The shell has left ${JSON.stringify(from)}, and is now in ${JSON.stringify(to)}.`;
    return new HawserError(failure.code, `${failure.message} ${move}`, { cause: failure.cause });
  }
}
