import { closeSync, promises as fs, openSync, rmSync, writeFileSync } from "node:fs";
import { messageOf } from "../../../core/errors.js";
import { bestEffort } from "../../../core/settle.js";
import { privateFolder } from "../../../core/state.js";
import { endThatFits, jsonBytes, startThatFits } from "../../../output/json-size.js";
import { isJsonObject } from "../../json.js";
import type { AgentPlan } from "../../plan.js";
import { redactString } from "../../redact.js";
import { publicPart } from "../record.js";
import type { StoredAttempt } from "../store.js";
import type { AttemptEvent } from "../types.js";
import * as files from "./files.js";
import type { TranscriptEvent } from "./types.js";

const MAX_TEXT_BYTES = 32 * 1024;
const MAX_DEPTH = 20;
export const EARLIER_RUNS_GONE =
  "The transcript of the earlier work is not kept. It was over HAWSER_TRANSCRIPT_MAX_AGE or HAWSER_TRANSCRIPT_QUOTA, " +
  "could not be written, or is from a hawser that kept none.";

/** Appends one run to an attempt's transcript. No method throws: a failure ends the transcript, with a warning. */
export class TranscriptWriter implements AsyncDisposable {
  /** These are read first, so that a bad setting is refused before the attempt is recorded. */
  readonly #limits = files.transcriptLimits();
  readonly #partBytes = Math.floor(this.#limits.maxBytes / files.MAX_PARTS);
  #folder = "";
  #parts: number[] = [];
  #descriptor: number | undefined;
  #bytes = 0;
  #seq = 0;
  #failure: string | undefined;
  #expiring: Promise<unknown> | undefined;

  async begin({ record, store }: StoredAttempt, { prompt, redact }: AgentPlan): Promise<AsyncDisposable> {
    try {
      this.#folder = await privateFolder(store.home, files.TRANSCRIPTS, record.id);
      await this.#openLastPart();
    } catch (error) {
      this.#fail(error);
      return this;
    }
    if (this.#seq === 0 && record.runs > 0) this.#append({ type: "cut", entries: null, text: EARLIER_RUNS_GONE });
    this.#append({ type: "run", run: record.runs + 1, agent: record.agent, text: redactString(prompt, redact) });
    this.#expiring = bestEffort("remove old transcripts", files.expireTranscripts(store, this.#limits));
    return this;
  }

  /** The event's secrets must be redacted already. */
  add(event: AttemptEvent): void {
    if (event.type === "include") return;
    if (event.type !== "state" && event.type !== "unknown" && event.type !== "missed") this.#append(event);
  }

  /** Call this while the attempt is still active, because a reader that follows it stops once it is not. */
  async end(attempt: StoredAttempt): Promise<void> {
    const { error, check, costUsd, usage, durationMs } = publicPart(attempt.record);
    this.#append({ type: "end", error, check, costUsd, usage, durationMs });
    if (this.#failure === undefined) return;
    const message = `The transcript is incomplete, because it could not be written: ${this.#failure}.`;
    await attempt.warn({ code: "LOG_FAILED", message });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#close();
    await this.#expiring;
  }

  async #openLastPart(): Promise<void> {
    this.#parts = await files.partsIn(this.#folder);
    const last = this.#parts.at(-1);
    if (last === undefined) return this.#openNextPart();
    for (const part of this.#parts.toReversed()) {
      const text = await fs.readFile(files.partPath(this.#folder, part), "utf8");
      if (part === last) {
        this.#descriptor = openSync(files.partPath(this.#folder, part), "a");
        this.#bytes = Buffer.byteLength(text);
        if (!text.endsWith("\n")) this.#write("\n");
      }
      this.#seq = files.entriesIn(text).at(-1)?.seq ?? 0;
      if (this.#seq > 0) return;
    }
  }

  #openNextPart(): void {
    this.#close();
    const part = (this.#parts.at(-1) ?? 0) + 1;
    for (const old of this.#parts.splice(1, this.#parts.length + 1 - files.MAX_PARTS))
      rmSync(files.partPath(this.#folder, old), { force: true });
    this.#descriptor = openSync(files.partPath(this.#folder, part), "ax", 0o600);
    this.#parts.push(part);
    this.#bytes = 0;
    this.#write(files.HEADER);
  }

  #append(event: TranscriptEvent): void {
    if (this.#descriptor === undefined) return;
    try {
      const line = lineOf(event, ++this.#seq, this.#partBytes - files.HEADER.length);
      if (this.#bytes + Buffer.byteLength(line) > this.#partBytes) this.#openNextPart();
      this.#write(line);
    } catch (error) {
      this.#fail(error);
    }
  }

  #write(text: string): void {
    writeFileSync(this.#descriptor as number, text);
    this.#bytes += Buffer.byteLength(text);
  }

  #fail(error: unknown): void {
    this.#failure ??= messageOf(error);
    this.#close();
  }

  #close(): void {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    try {
      if (descriptor !== undefined) closeSync(descriptor);
    } catch (error) {
      this.#failure ??= messageOf(error);
    }
  }
}

/** Cuts the middle out of each long text. A tool's input is left out if the line is too long even then. */
function lineOf(event: TranscriptEvent, seq: number, maxBytes: number): string {
  const maxTextBytes = Math.floor(Math.min(MAX_TEXT_BYTES, maxBytes / 5));
  let cutBytes = 0;
  function shortened(value: unknown, depth: number): unknown {
    if (typeof value === "string") {
      if (value.length <= maxTextBytes && jsonBytes(value) <= maxTextBytes) return value;
      const start = startThatFits(value.slice(0, maxTextBytes), maxTextBytes / 2);
      const end = endThatFits(value.slice(-maxTextBytes), maxTextBytes / 2);
      const cut = Buffer.byteLength(value) - Buffer.byteLength(start + end);
      cutBytes += cut;
      return `${start}\n[hawser: ${cut} bytes were not kept]\n${end}`;
    }
    if (depth > MAX_DEPTH) return "[hawser: too deep to keep]";
    if (Array.isArray(value)) return value.map((item) => shortened(item, depth + 1));
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, shortened(item, depth + 1)]));
  }
  const entry = { seq, at: new Date().toISOString(), ...(shortened(event, 0) as { input?: unknown }) };
  const line = () => `${JSON.stringify({ ...entry, cutBytes: cutBytes || undefined })}\n`;
  const whole = line();
  if (Buffer.byteLength(whole) <= maxBytes || event.type !== "tool") return whole;
  cutBytes += Buffer.byteLength(JSON.stringify(entry.input) ?? "");
  entry.input = null;
  return line();
}
