import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { type Cancel, deferred, onAbort, setDeadline, within } from "../core/async.js";
import { HawserError, type Warning } from "../core/errors.js";
import { Scope } from "../core/scope.js";
import { abortSignal, checkNames, oneOf, pattern, timeout, wholeNumber } from "../core/validate.js";
import { TextFinder } from "../output/find.js";
import type { Recorder } from "../output/recorder.js";
import type { Execution } from "./execution.js";
import type { Job, Until, Waited, WaitOptions } from "./job-types.js";
import { PortWatch } from "./port-watch.js";

export const DEFAULT_WAIT_MS = 30_000;
const FIRST_POLL_MS = 20;
const SLOWEST_POLL_MS = 200;
/** How long after its timeout a wait may go on scanning the output that came in time. */
const LAST_SCAN_MS = 1000;
const ONLY_ECHO = "The text is only in the echo of the input, which does not count as a match.";

interface WaitTarget {
  job: Job & { readonly running: boolean; onEnd(listener: () => void): Cancel };
  execution: Execution;
  recorder: Recorder;
  cursor: number;
}

interface Condition {
  /** Resolves to whether the condition is met, or to the cursor after matched text. `last` marks the final check. */
  check(last: boolean): Promise<number | boolean>;
  warnings?(met: boolean): Warning[];
  /** A condition must be polled if neither output nor the job's end announces it. */
  polled: boolean;
  finder?: TextFinder;
}

interface WaitEnd {
  reason: Waited["reason"];
  /** The cursor after a match of text. */
  at?: number;
  warnings: Warning[];
}

export async function waitFor(until: Until, options: WaitOptions, target: WaitTarget): Promise<WaitEnd> {
  const { job, recorder } = target;
  const condition = conditionOf(until, target);
  const signal = abortSignal(options.signal);
  const waitMs = timeout("timeoutMs", options.timeoutMs, DEFAULT_WAIT_MS);
  const scope = new Scope();
  let wake = deferred();
  let expired = false;
  const end = (reason: Waited["reason"]) => ({ reason, warnings: condition.warnings?.(reason === "matched") ?? [] });
  scope.defer(job.onEnd(() => wake.resolve()));
  const { finder } = condition;
  if (finder) {
    const onOutput = (bytes: Buffer) => {
      if (finder.push(bytes)) wake.resolve();
    };
    recorder.listeners.add(onOutput);
    scope.defer(() => recorder.listeners.delete(onOutput));
    scope.defer(() => finder.stop());
    scope.defer(setDeadline(waitMs + LAST_SCAN_MS, () => finder.stop()));
  }
  const abort = () => {
    finder?.stop();
    wake.resolve();
  };
  if (signal) scope.defer(onAbort(signal, abort));
  const cancelDeadline = setDeadline(waitMs, () => {
    expired = true;
    wake.resolve();
  });
  scope.defer(cancelDeadline);
  try {
    for (let pollMs = FIRST_POLL_MS; !signal?.aborted; pollMs = Math.min(2 * pollMs, SLOWEST_POLL_MS)) {
      const ended = !job.running;
      wake = deferred();
      const wasExpired = expired;
      const met = await condition.check(ended || expired);
      if (met !== false) return met === true ? end("matched") : { ...end("matched"), at: met };
      if (finder && signal?.aborted) break;
      if (finder?.stopped) return end("timeout");
      const behind = finder?.behind ?? false;
      if (ended && !behind) return end("exited");
      if (expired && (wasExpired || !behind)) return end("timeout");
      if (behind) await yieldToEventLoop();
      else await (condition.polled ? within(pollMs, wake.promise) : wake.promise);
      wake.resolve();
    }
    const message = `The wait for job ${job.id} was aborted. The job was not stopped.`;
    throw new HawserError("ABORTED", message, { cause: signal?.reason });
  } finally {
    await scope.release();
  }
}

function conditionOf(until: Until, { job, execution, recorder, cursor }: WaitTarget): Condition {
  const { output, tree, plan } = execution;
  checkNames("condition", until, ["text", "port", "exit", "input"]);
  const given = Object.entries(until).filter(([, value]) => value !== undefined);
  const [name, value] = given[0] ?? [];
  if (given.length !== 1)
    throw new HawserError("INVALID_OPTION", "The condition must have exactly one of text, port, exit and input.");
  if (name === "text") {
    const echoes = recorder === output.recorder("stdout") ? output.echoes : undefined;
    const finder = new TextFinder(recorder, pattern("text", value), cursor, echoes);
    const warnings = (met: boolean): Warning[] =>
      !met && finder.sawEcho ? [{ code: "ECHO_SKIPPED", message: ONLY_ECHO }] : [];
    return { check: async () => (await finder.next()) ?? false, warnings, polled: false, finder };
  }
  if (name === "port") {
    const watch = new PortWatch(wholeNumber("port", value, 1, 65535), tree, plan.tree.marker);
    const wasRunning = job.running;
    async function check(last: boolean): Promise<boolean> {
      if (!wasRunning || !(await watch.isOpen(last))) return false;
      // A command such as `docker run -d` exits as soon as the port is open. `Job.waitFor` reports a rejection.
      return job.running || job.result.then(({ ok }) => ok).catch(() => false);
    }
    return { check, warnings: () => watch.warnings, polled: true };
  }
  oneOf(`${name}`, value, [true]);
  if (name === "exit") return { check: async () => false, polled: false };
  return inputCondition(job);
}

function inputCondition(job: Job): Condition {
  let warnings: Warning[] = [];
  async function check(): Promise<boolean> {
    const wait = await job.waitingForInput();
    const message = wait.is === "unknown" && `hawser cannot tell whether the job waits for input: ${wait.reason}.`;
    warnings = message ? [{ code: "INPUT_WAIT_UNKNOWN", message: `${message} Wait for the text of its prompt.` }] : [];
    return wait.is === "yes";
  }
  return { check, warnings: () => warnings, polled: true };
}
