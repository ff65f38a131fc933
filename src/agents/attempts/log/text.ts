// Puts a transcript into words, for a person or a model.
import { counted, shorten } from "../../../core/words.js";
import { describeOutcome } from "../../../exec/describe.js";
import { clean } from "../../../output/clean.js";
import { asArray, asObject, asText } from "../../json.js";
import type { CheckResult } from "../types.js";
import type { TranscriptEntry } from "./types.js";

/** Unless all is asked for, a longer output or edit shows only its start and its end. */
const MAX_LINES = 12;
const MAX_LINE_CHARACTERS = 300;
const MAX_OPEN_CALLS = 1000;

type EntryOf<Type> = Extract<TranscriptEntry, { type: Type }>;

/** Turns each entry, in order, into text that is safe for a terminal. */
export class TranscriptText {
  readonly #folder: string;
  readonly #isFull: boolean;
  /** The first line of each tool call that has no result yet. */
  readonly #calls = new Map<string, string>();
  #previous: TranscriptEntry | undefined;
  #lastMessage = "";
  /** Each line that a `command` agent prints is a message, and its answer only repeats them all. */
  #isAnswerShown = false;
  #isMidLine = false;

  /** Paths are shown relative to `folder`. With `isFull`, nothing is shortened, and the agent's reasoning is shown. */
  constructor(folder: string, isFull = false) {
    this.#folder = folder;
    this.#isFull = isFull;
  }

  of(entry: TranscriptEntry): string {
    const continues = this.#previous?.type === entry.type;
    const isScript = entry.type === "setup" || entry.type === "check";
    const lineEnd = this.#isMidLine && !(isScript && continues) ? "\n" : "";
    const text = isScript ? this.#scriptOutput(entry, continues) : this.#lines(entry).join("\n").replace(/.$/s, "$&\n");
    if (text === "") return "";
    this.#previous = entry;
    this.#isMidLine = !text.endsWith("\n");
    return lineEnd + text.replaceAll(`${this.#folder}/`, "");
  }

  /** A script's output comes in pieces, which may end in the middle of a line. */
  #scriptOutput({ type, text }: EntryOf<"setup" | "check">, continues: boolean): string {
    const indented = clean(text).replace(/^(?=.)/gm, (_, at) =>
      at === 0 && continues && this.#isMidLine ? "" : "    ",
    );
    return continues ? indented : `${type === "setup" ? "Set-up" : "Check"}:\n${indented}`;
  }

  #lines(entry: TranscriptEntry): string[] {
    switch (entry.type) {
      case "run": {
        this.#isAnswerShown = entry.agent === "command";
        const heading = `Run ${entry.run}, with ${entry.agent}, at ${entry.at}`;
        return [...(this.#previous ? [""] : []), heading, ...this.#block(entry.text, "> ")];
      }
      case "message":
        this.#lastMessage = entry.text.trim();
        return paragraph("• ", entry.text);
      case "thinking":
        return this.#isFull ? paragraph("(thinking) ", entry.text) : [];
      case "tool":
        return this.#call(entry);
      case "tool-result":
        return this.#result(entry);
      case "notice":
      case "stray":
        return this.#block(entry.text, "! ");
      case "skipped":
        return [`[hawser: a line of ${entry.bytes} bytes was too long to read]`];
      case "result":
        if (!entry.ok || this.#isAnswerShown) return [];
        return entry.text.trim() === this.#lastMessage ? [] : paragraph("• ", entry.text);
      case "end":
        return endLines(entry);
      case "cut":
        return [`[hawser: ${entry.text}]`];
      default:
        return [];
    }
  }

  #call({ id, name, summary, input }: EntryOf<"tool">): string[] {
    const fields = asObject(input);
    const isCommand = summary !== "" && fields.command === summary;
    const [first = "", ...rest] = this.#block(isCommand ? `$ ${summary}` : `→ ${name} ${summary}`, "");
    if (this.#calls.size < MAX_OPEN_CALLS) this.#calls.set(id, first);
    const edits = [fields, ...asArray(fields.edits).map(asObject)].flatMap((edit) => [
      ...this.#block(asText(edit.old_string), "    - "),
      ...this.#block(asText(edit.new_string) || asText(edit.content) || asText(edit.new_source), "    + "),
    ]);
    return [first, ...rest.map((line) => `  ${line}`), ...edits];
  }

  /** An agent may make several calls at once, so a result that does not follow its call names that call. */
  #result({ id, ok, text }: EntryOf<"tool-result">): string[] {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    const lines = [...this.#block(text, "    "), ...(ok ? [] : ["    ✗ failed"])];
    const followsCall = this.#previous?.type === "tool" && this.#previous.id === id;
    return call && !followsCall && lines.length > 0 ? [`  result of ${call}`, ...lines] : lines;
  }

  #block(text: string, prefix: string): string[] {
    const trimmed = clean(text).trimEnd();
    let lines = trimmed === "" ? [] : trimmed.split("\n");
    if (!this.#isFull && lines.length > MAX_LINES + 1)
      lines = lines.toSpliced(
        MAX_LINES / 2,
        lines.length - MAX_LINES,
        `… ${counted(lines.length - MAX_LINES, "more line")}`,
      );
    return lines.map((line) => `${prefix}${this.#isFull ? line : shorten(line, MAX_LINE_CHARACTERS)}`.trimEnd());
  }
}

function paragraph(prefix: string, text: string): string[] {
  const trimmed = clean(text).trim();
  return trimmed === "" ? [] : [prefix + trimmed.replace(/\n(?=.)/g, "\n  ")];
}

function endLines({ error, check, costUsd, usage, durationMs }: EntryOf<"end">): string[] {
  const totals = [
    costUsd === null ? "unknown" : `$${costUsd.toFixed(4).replace(/0{1,2}$/, "")}`,
    usage && `${usage.inputTokens} tokens in, ${usage.outputTokens} out`,
    durationMs !== null && `${(durationMs / 1000).toFixed(1)} s of the agent's work`,
  ].filter(Boolean);
  return [
    ...(error ? paragraph(`✗ ${error.code}: `, error.message) : ["✓ The agent succeeded."]),
    ...(check ? paragraph(check.ok ? "✓ " : "✗ ", checkSentence(check)) : []),
    `Cost so far: ${totals.join("; ")}`,
  ];
}

export function checkSentence({ script, ok, outcome, problem }: CheckResult): string {
  const subject = `The check \`${shorten(script, MAX_LINE_CHARACTERS)}\``;
  if (ok === null || !outcome) return `${subject} has no verdict: ${problem?.message.replace(/\.$/, "")}.`;
  return ok ? `${subject} passed.` : `${subject} failed: it ${describeOutcome(outcome)}.`;
}
