import { constants } from "node:os";
import { deferred } from "../core/deferred.js";
import { HawserError } from "../core/errors.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
/** A wrapper such as npm passes on the signal that we also got from the terminal. */
const ECHO_MS = 50;

/** Ctrl-C and its like, caught before a subcommand is even loaded. */
export class Interrupts {
  /** The first signal, once there has been one. */
  signal: string | undefined;
  readonly #first = deferred();
  readonly #second = deferred();

  constructor() {
    let firstAt = 0;
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        if (this.signal === undefined) firstAt = performance.now();
        else if (performance.now() - firstAt > ECHO_MS) this.#second.resolve();
        this.signal ??= signal;
        this.#first.resolve();
      });
    }
  }

  get first(): Promise<void> {
    return this.#first.promise;
  }

  get second(): Promise<void> {
    return this.#second.promise;
  }

  /** The first signal aborts `work`. At the second it is left to its keepers, and to `hawser reconcile`. */
  abortable<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    void this.first.then(() => controller.abort());
    const givenUp = this.second.then(() => {
      throw new HawserError("ABORTED", "Interrupted twice. To settle what was under way: hawser reconcile");
    });
    return Promise.race([work(controller.signal), givenUp]);
  }
}

/** 128 and the signal's number, as a shell has it. */
export function signalExitCode(signal: string): number {
  return 128 + (constants.signals[signal as NodeJS.Signals] ?? Number(signal.slice("SIG".length)));
}
