import { checkSize, MAX_TYPED_CHARACTERS } from "../../core/size-limits.js";
import { period } from "../../core/validate.js";
import type { LocalJob } from "../../exec/job.js";
import type { SearchOptions, Until, WaitOptions } from "../../exec/job-types.js";
import type { TerminalSize } from "../../exec/types.js";
import { decodeBytes, decodeOptions, decodePattern, encodeResult, type ListedJob, type Params } from "../protocol.js";

const MAX_POLL_MS = 30_000;

type JobMethod = (job: LocalJob, params: Params, signal: AbortSignal | undefined) => unknown;

const optionsOf = <Options extends object>({ options }: Params) => decodeOptions(options as Options | undefined);

/** A client can repeat these methods without end and each response is large, so the host queues the calls. */
export const PAGING_METHODS: Record<string, JobMethod> = {
  read: (job, params) => job.read(optionsOf(params)),
  search: (job, params, signal) =>
    job.search(decodePattern(params.pattern), { ...optionsOf<SearchOptions>(params), signal }),
  screen: (job) => job.screen(),
  async bytes(job, params) {
    const { from, bytes, done } = await job.bytes(optionsOf(params), 0);
    return { from, base64: bytes.toString("base64"), done };
  },
};

/** These methods wait for the job outside the queue, and then their large responses are queued too. */
export const LONG_RESPONSE_METHODS = ["result", "stop", "waitFor"];

export const JOB_METHODS: Record<string, JobMethod> = {
  result: (job) => job.result.then(encodeResult),
  status: (job) => job.status(),
  waitFor(job, params, signal) {
    const until = { ...(params.until as Until) };
    if ("text" in until) until.text = decodePattern(until.text);
    return job.waitFor(until, { ...optionsOf<WaitOptions>(params), signal });
  },
  async waitForBytes(job, params) {
    const waitMs = Math.min(period("waitMs", params.waitMs, MAX_POLL_MS), MAX_POLL_MS);
    await job.bytes(optionsOf(params), waitMs);
  },
  write(job, params) {
    const data = decodeBytes(params.data);
    if (job.plan.tree.terminal) checkSize("The text for a terminal", data?.length, MAX_TYPED_CHARACTERS, "characters");
    return job.write(data, optionsOf(params));
  },
  press: (job, { keys }) => job.press(...[keys as string[]].flat()),
  endInput: (job) => job.endInput(),
  signal: (job, { name }) => job.signal(name as string),
  resize: (job, { size }) => job.resize(size as TerminalSize),
  waitingForInput: (job) => job.waitingForInput(),
  activity: (job, params) => job.activity(optionsOf(params)),
  extendTimeout: (job, { extraMs }) => job.extendTimeout(extraMs === null ? Infinity : (extraMs as number)),
  stop: (job, params) => job.stop(optionsOf(params)).then(encodeResult),
  dispose: (job) => job.dispose(),
};

export async function toListedJob({ job, detached }: { job: LocalJob; detached: boolean }): Promise<ListedJob> {
  const { interactive, tree } = job.plan;
  return { ...(await job.status()), detached, interactive, separateStderr: tree.separateStderr };
}
