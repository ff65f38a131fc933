// One running job that the model knows of, and what the model was last told about it.

import { sleep } from "../../core/async.js";
import { plainError } from "../../core/errors.js";
import { shorten } from "../../core/words.js";
import { checkpointSentences, describeOutcome } from "../../exec/describe.js";
import type { Job } from "../../exec/job-types.js";
import { listPorts, portsOf } from "../jobs/activity.js";
import { oneLine } from "../phrases.js";
import type { JobEvent, JobMention, WatchedSession } from "./event.js";
import { lastWords } from "./last-words.js";

const MAX_COMMAND_CHARACTERS = 40;
const TAIL_BYTES = 1024;
/** A server closes its port just before it exits, and then only the exit is worth telling. */
const EXIT_AFTER_CLOSE_MS = 100;
const ENDS_AS_PROMPT = /[>:?$#)\]] ?$/;

/** An event, and the way to record that it was told. */
export interface PendingEvent {
  event: JobEvent;
  /** The job that took over the leftovers of a job that has ended. */
  adoptingJob?: Job | undefined;
  /** The code with which the job's result was rejected, if it was. */
  errorCode?: string;
  markTold(): void;
}

export class WatchedJob {
  readonly job: Job;
  /** When the job's processes were last looked at, so that the jobs take turns if there is no time for all. */
  lookedAt = 0;
  isEndTold = false;
  /** This grows whenever the model is told something, so that a look which began before can be dropped. */
  revision = 0;
  /** The ports that the model believes to be open. */
  ports: readonly number[];
  readonly #session: WatchedSession;
  #name = "";
  /** The prompt at which the model believes the job to wait. An answer that gave no prompt leaves `true`. */
  #prompt: string | boolean = false;
  #bytes = 0;
  /** The size of the output at the last look for a prompt. A job that was waiting then has no new prompt without more. */
  #bytesAtLook = -1;

  constructor(session: WatchedSession, job: Job, ports: readonly number[] = []) {
    this.ports = ports;
    this.#session = session;
    this.job = job;
  }

  /** Records what an answer says of the job. An answer with neither ports nor activity may not have looked. */
  hear({ ports, activity, waitingForInput, prompt }: JobMention): void {
    this.revision++;
    if (ports || activity) this.ports = ports ?? [];
    if (waitingForInput === "no") this.#prompt = false;
    else if (waitingForInput === "yes" || waitingForInput === "maybe") this.#prompt = prompt ?? true;
  }

  /** Resolves to `undefined` while the job runs. Unlike the job's result, its status does not claim it in a host. */
  async findEnd(): Promise<PendingEvent | undefined> {
    const markTold = () => {
      this.isEndTold = true;
    };
    try {
      const { running, command, bytes } = await this.job.status();
      this.#bytes = bytes;
      this.#name = ` (${shorten(oneLine(command), MAX_COMMAND_CHARACTERS)})`;
      return running ? undefined : { ...(await this.#describeEnd(bytes)), markTold };
    } catch (error) {
      // A host forgets its oldest finished jobs, but a job that this client started still has its result.
      const event = await this.job.result.then(
        (result) => {
          const sentences = [`${describeOutcome(result.outcome, result.limits)}.`, ...checkpointSentences(result)];
          return this.#event(result.ok ? "ended" : "failed", sentences.join(" "));
        },
        () => this.#event("failed", `failed with ${plainError(error).code}: ${oneLine(plainError(error).message)}`),
      );
      return { event, errorCode: plainError(error).code, markTold };
    }
  }

  async findChanges(): Promise<PendingEvent[]> {
    this.lookedAt = performance.now();
    return (await Promise.all([this.#findPorts(), this.#findPrompt()])).flat().filter((found) => found !== undefined);
  }

  async #describeEnd(bytes: number): Promise<Omit<PendingEvent, "markTold">> {
    const result = await this.job.result;
    const sentences = [`${describeOutcome(result.outcome, result.limits)}.`];
    const unreadBytes = bytes - this.#session.track(this.job).shownCursor;
    if (!result.ok && unreadBytes > 0) sentences.push(...lastWords(result.output.text));
    sentences.push(...checkpointSentences(result));
    const adopter = await this.#session.adoptingJob(result);
    if (adopter) sentences.push(`Its leftover processes became job ${adopter.id}.`);
    const hasTrouble =
      result.denials?.length ||
      result.leases.some(({ confirmed }) => !confirmed) ||
      result.leftovers.some(({ fate }) => fate === "survived");
    if (hasTrouble) sentences.push("job_read has warnings.");
    else if (unreadBytes > 0) sentences.push(`job_read has ${unreadBytes} unread bytes.`);
    return { event: this.#event(result.ok ? "ended" : "failed", sentences.join(" ")), adoptingJob: adopter };
  }

  /** A job outlives its server if a watcher such as nodemon started that, or if the job has other servers. */
  async #findPorts(): Promise<PendingEvent[]> {
    const ports = await portsOf(this.job);
    if (!ports) return [];
    const opened = ports.filter((port) => !this.ports.includes(port));
    const closed = this.ports.filter((port) => !ports.includes(port));
    const found: PendingEvent[] = [];
    if (opened.length > 0) {
      const markTold = () => this.hear({ ports: [...this.ports, ...opened] });
      found.push({ event: this.#event("port", `opened ${listPorts(opened)}.`), markTold });
    }
    if (closed.length > 0 && (await this.#keepsRunning())) {
      const markTold = () => this.hear({ ports: this.ports.filter((port) => !closed.includes(port)) });
      found.push({ event: this.#event("closed", `closed ${listPorts(closed)}, but is still running.`), markTold });
    }
    return found;
  }

  async #keepsRunning(): Promise<boolean> {
    await sleep(EXIT_AFTER_CLOSE_MS);
    return (await this.job.status()).running;
  }

  async #findPrompt(): Promise<PendingEvent | undefined> {
    if (!this.#session.track(this.job).takesInput) return undefined;
    if (this.#prompt !== false && this.#bytes === this.#bytesAtLook) return undefined;
    const bytes = this.#bytes;
    const revision = this.revision;
    const input = await this.job.waitingForInput();
    if (revision !== this.revision) return undefined;
    if (input.is === "no") this.#prompt = false;
    else if (this.#prompt === true && "prompt" in input) this.#prompt = input.prompt;
    if (!("prompt" in input)) return undefined;
    if (input.prompt === this.#prompt) {
      this.#bytesAtLook = bytes;
      return undefined;
    }
    const { is, prompt } = input;
    // A server that polls its terminal for shortcuts has a new last line after each request, and that is no prompt.
    const isCertain = is === "yes" && this.#prompt === false;
    const mayBeNew = this.#prompt === false || ENDS_AS_PROMPT.test(prompt);
    if (!isCertain && !(mayBeNew && (await this.#endsInMidLine()))) return undefined;
    const where = oneLine(prompt) ? ` at ${JSON.stringify(oneLine(prompt))}` : "";
    return {
      event: this.#event("input", `${is === "yes" ? "is" : "may be"} waiting for input${where}.`),
      markTold: () => this.hear({ waitingForInput: is, prompt }),
    };
  }

  async #endsInMidLine(): Promise<boolean> {
    const { bytes } = await this.job.status();
    const { text } = await this.job.read({ cursor: Math.max(bytes - TAIL_BYTES, 0), maxBytes: TAIL_BYTES });
    return /[^\n]$/.test(text);
  }

  #event(kind: JobEvent["kind"], predicate: string): JobEvent {
    return { jobId: this.job.id, kind, message: `Job ${this.job.id}${this.#name} ${predicate}` };
  }
}
