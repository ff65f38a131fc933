import { period } from "../../core/validate.js";
import type { LocalJob } from "../../exec/job.js";
import type { ReadOptions, Until, WaitOptions } from "../../exec/job-types.js";
import type { TerminalSize } from "../../exec/types.js";
import type { Params } from "../peer.js";
import { decodeBytes, decodeOptions, decodePattern } from "../protocol.js";

const MAX_POLL_MS = 30_000;

type JobMethod = (job: LocalJob, params: Params, signal: () => AbortSignal) => unknown;

const optionsOf = <Options extends object>({ options }: Params) => decodeOptions(options as Options | undefined);

/** These can be asked for without end, and each answer is large. So a client gets them one at a time, as it reads. */
export const PAGING_METHODS: Record<string, JobMethod> = {
  read: (job, params) => job.read(optionsOf(params)),
  search: (job, params) => job.search(decodePattern(params.pattern), optionsOf(params)),
  screen: (job) => job.screen(),
  async bytes(job, params) {
    const { from, bytes, done } = await job.bytes(optionsOf(params), 0);
    return { from, base64: bytes.toString("base64"), done };
  },
};

/** These wait first, and then their answers take their turn too. */
export const LONG_ANSWERS = ["result", "stop", "waitFor"];

export const JOB_METHODS: Record<string, JobMethod> = {
  result: (job) => job.result,
  status: (job) => job.status(),
  waitFor(job, params, signal) {
    const until = { ...(params.until as Until) };
    if ("text" in until) until.text = decodePattern(until.text);
    return job.waitFor(until, { ...optionsOf<WaitOptions>(params), signal: signal() });
  },
  async waitForBytes(job, params) {
    await job.bytes(
      optionsOf<ReadOptions>(params),
      Math.min(period("waitMs", params.waitMs, MAX_POLL_MS), MAX_POLL_MS),
    );
  },
  write: (job, params) => job.write(decodeBytes(params.data), optionsOf(params)),
  press: (job, { keys }) => job.press(...[keys as string[]].flat()),
  endInput: (job) => job.endInput(),
  signal: (job, { name }) => job.signal(name as string),
  resize: (job, { size }) => job.resize(size as TerminalSize),
  waitingForInput: (job) => job.waitingForInput(),
  stop: (job, params) => job.stop(optionsOf(params)),
  dispose: (job) => job.dispose(),
};
