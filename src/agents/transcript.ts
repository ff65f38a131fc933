import type { Warning } from "../core/errors.js";
import { Lines } from "../core/lines.js";
import { counted, shorten } from "../core/words.js";
import { Tail } from "../output/tail.js";
import type { LineParser, ParsedLine, RunFacts, TurnResult } from "./adapter.js";
import type { AgentJson } from "./json.js";
import type { AgentPlan } from "./plan.js";
import { redactEvent, redactString } from "./redact.js";
import type { AgentEvent, Usage } from "./types.js";

const MAX_QUOTED_BYTES = 4096;

/** Turns a CLI's output into events, and keeps only the facts that decide how the run ended. */
export class Transcript implements RunFacts {
  sessionId: string | undefined;
  /** The result of the latest turn, if that turn has ended. */
  turnResult: TurnResult | undefined;
  /** The value that `turnResult` had at `stopAt`. A result that the CLI prints because it is stopped does not count. */
  resultBeforeStop: TurnResult | undefined;
  /** When hawser stopped the CLI or will stop it, on the clock of `performance.now`. */
  stopAt: number;
  costUsd: number | null = null;
  usage: Usage | null = null;
  readonly denied = new Set<string>();
  /** The latest notice or stray line, which may be the only explanation for a missing result. */
  lastNotice = "";
  readonly stderr = new Tail(MAX_QUOTED_BYTES);
  unanswered = "";
  #skippedLines = 0;
  readonly #warnings: Warning[] = [];
  readonly #plan: AgentPlan;
  readonly #lines: Lines;
  readonly #parser: LineParser | undefined;

  constructor(plan: AgentPlan) {
    this.#plan = plan;
    this.stopAt = performance.now() + plan.timeoutMs;
    this.#lines = new Lines(plan.maxLineBytes);
    this.#parser = plan.adapter.createParser?.();
  }

  /** Whether a new session has replaced one that could not be resumed, as the plan allowed. */
  get hasReplacedSession(): boolean {
    return this.#warnings.some(({ code }) => code === "NEW_SESSION");
  }

  get warnings(): Warning[] {
    const message = `hawser skipped ${counted(this.#skippedLines, "line")} of the agent's output, for being longer than ${this.#plan.maxLineBytes} bytes. Raise maxLineBytes to read such lines.`;
    return this.#skippedLines > 0 ? [...this.#warnings, { code: "LINE_SKIPPED", message }] : [...this.#warnings];
  }

  push(bytes: Uint8Array): AgentEvent[] {
    return [...this.#lines.push(bytes)].flatMap((line) => this.readLine(line));
  }

  end(): AgentEvent[] {
    return this.readLine(this.#lines.end());
  }

  /** A number stands for a line that was too long to keep, and gives its size. */
  readLine(line: string | number, parser = this.#parser): AgentEvent[] {
    if (typeof line === "number") return this.skip(line);
    const text = line.trim();
    if (text === "") return [];
    const raw = parseObject(text);
    if (!raw) return this.accept({ events: [{ type: "stray", text }] });
    return this.accept(parser?.(raw) ?? { events: [{ type: "unknown", raw }] });
  }

  skip(bytes: number): AgentEvent[] {
    this.#skippedLines++;
    return [{ type: "skipped", bytes }];
  }

  accept({ events = [], beginsTurn, turnResult }: ParsedLine): AgentEvent[] {
    if (beginsTurn) this.turnResult = undefined;
    if (turnResult) this.#recordResult(turnResult);
    if (performance.now() < this.stopAt) this.resultBeforeStop = this.turnResult;
    const result: AgentEvent[] = turnResult ? [{ type: "result", ok: turnResult.ok, text: turnResult.text }] : [];
    const redacted = [...events, ...result].map((event) => redactEvent(event, this.#plan.redact));
    for (const event of redacted) {
      if (event.type === "session") this.sessionId = event.sessionId;
      if (event.type === "notice" || event.type === "stray") this.noteLastWords(event.text);
    }
    return redacted;
  }

  noteLastWords(text: string): void {
    this.lastNotice = redactString(text, this.#plan.redact).slice(-MAX_QUOTED_BYTES);
  }

  deny(tool: string): void {
    this.denied.add(redactString(tool, this.#plan.redact));
  }

  /** Only the first warning of each code is kept. */
  warn({ code, message }: Warning): void {
    if (this.#warnings.some((warning) => warning.code === code)) return;
    this.#warnings.push({ code, message: shorten(redactString(message, this.#plan.redact), MAX_QUOTED_BYTES) });
  }

  #recordResult(result: TurnResult): void {
    this.turnResult = { ...result, text: redactString(result.text, this.#plan.redact) };
    // The cost and the usage are totals for the session, so each value replaces the earlier value.
    this.costUsd = result.costUsd ?? this.costUsd;
    this.usage = result.usage ?? this.usage;
    for (const tool of result.denied ?? []) this.deny(tool);
    // The result of a failed resume names a session that never began.
    if (result.ok) this.sessionId = result.sessionId ?? this.sessionId;
  }
}

function parseObject(line: string): AgentJson | undefined {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}
