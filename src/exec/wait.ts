import { connect } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { onAbort } from "../core/abort.js";
import { type Cancel, setDeadline, within } from "../core/deadline.js";
import { deferred } from "../core/deferred.js";
import { HawserError } from "../core/errors.js";
import { Scope } from "../core/scope.js";
import { abortSignal, checkNames, oneOf, pattern, timeout, wholeNumber } from "../core/validate.js";
import { TextFinder } from "../output/find.js";
import type { Output } from "../output/output.js";
import type { Recorder } from "../output/recorder.js";
import type { InputWait, Until, Waited, WaitOptions } from "./job-types.js";

export const DEFAULT_WAIT_MS = 30_000;
const FIRST_POLL_MS = 20;
const SLOWEST_POLL_MS = 200;
const CONNECT_WAIT_MS = 1000;

interface Watched {
  job: {
    readonly id: string;
    readonly running: boolean;
    onEnd(listener: () => void): Cancel;
    waitingForInput(): Promise<InputWait>;
  };
  output: Output;
  recorder: Recorder;
  cursor: number;
}

interface Condition {
  /** Resolves to where it was met, or to whether. */
  look(): Promise<number | boolean>;
  /** For one that no output announces. */
  polled: boolean;
  finder?: TextFinder;
}

/** `at` is the cursor after a match of text. */
export async function waitFor(
  until: Until,
  options: WaitOptions,
  watched: Watched,
): Promise<{ reason: Waited["reason"]; at?: number }> {
  const { job, output } = watched;
  const condition = conditionOf(until, watched);
  const signal = abortSignal(options.signal);
  const waitMs = timeout("timeoutMs", options.timeoutMs, DEFAULT_WAIT_MS);
  const scope = new Scope();
  let wake = deferred();
  let expired = false;
  scope.defer(job.onEnd(() => wake.resolve()));
  scope.defer(
    output.onRecorded(
      (bytes, recorder) => recorder === watched.recorder && condition.finder?.push(bytes) && wake.resolve(),
    ),
  );
  if (signal) scope.defer(onAbort(signal, () => wake.resolve()));
  scope.defer(
    setDeadline(waitMs, () => {
      expired = true;
      wake.resolve();
    }),
  );
  try {
    for (let pollMs = FIRST_POLL_MS; !signal?.aborted; pollMs = Math.min(2 * pollMs, SLOWEST_POLL_MS)) {
      const ended = !job.running;
      wake = deferred();
      const met = await condition.look();
      if (met !== false) return { reason: "matched", ...(met !== true && { at: met }) };
      const behind = condition.finder?.behind ?? false;
      if (ended && !behind) return { reason: "exited" };
      if (expired) return { reason: "timeout" };
      await (behind ? nextTurn() : condition.polled ? within(pollMs, wake.promise) : wake.promise);
      wake.resolve();
    }
    throw new HawserError("ABORTED", `The wait for job ${job.id} was aborted. The job is untouched.`, {
      cause: signal.reason,
    });
  } finally {
    await scope.release();
  }
}

function conditionOf(until: Until, { job, recorder, cursor }: Watched): Condition {
  checkNames("condition", until, ["text", "port", "exit", "input"]);
  const given = Object.entries(until).filter(([, value]) => value !== undefined);
  const [name, value] = given[0] ?? [];
  if (given.length !== 1)
    throw new HawserError("INVALID_OPTION", "Wait for exactly one of text, port, exit and input.");
  if (name === "text") {
    const finder = new TextFinder(recorder, pattern("text", value), cursor);
    return { look: async () => (await finder.next()) ?? false, polled: false, finder };
  }
  if (name === "port") {
    const port = wholeNumber("port", value, 1, 65535);
    const look = async () =>
      (await Promise.all(["127.0.0.1", "::1"].map((host) => accepts(host, port)))).includes(true);
    return { look: async () => job.running && look(), polled: true };
  }
  oneOf(`${name}`, value, [true]);
  if (name === "exit") return { look: async () => false, polled: false };
  return { look: async () => (await job.waitingForInput()).is === "yes", polled: true };
}

function accepts(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: CONNECT_WAIT_MS }, () => {
      resolve(socket.localPort !== port); // a socket that draws the port itself connects to itself
      socket.destroy();
    });
    socket.on("timeout", () => socket.destroy());
    socket.on("error", () => resolve(false)).on("close", () => resolve(false));
  });
}
