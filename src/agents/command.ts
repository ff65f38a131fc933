// Runs any program that takes a prompt. Its stdout is the answer, and its exit code says whether it succeeded.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { HawserError } from "../core/errors.js";
import { Lines } from "../core/lines.js";
import type { Result } from "../exec/types.js";
import { Redactor } from "../output/redact.js";
import { tempFolder } from "../process/temp-folder.js";
import type { AgentAdapter, DialogueContext } from "./adapter.js";
import { ANSWER_CUT, GrowingText } from "./answer.js";
import type { Dialogue } from "./dialogue.js";
import type { AgentEvent } from "./types.js";

const PROMPT = "{prompt}";
const PROMPT_FILE = "{prompt-file}";
/** Anywhere else, as in the script of `sh -c`, the prompt could become code. */
const WHOLE_VALUE = /^(--?[\w.-]+=)?\{prompt\}$/;
/** Linux refuses a longer argument. */
const MAX_ARGUMENT_BYTES = 128 * 1024 - 1;

export const command: AgentAdapter = {
  title: "A command agent",
  isAnyProgram: true,
  unsupportedOptions: ["model", "permissions", "allowedTools", "disallowedTools", "maxTurns", "maxBudgetUsd", "resume"],
  worktreeFlags: [],
  args({ args = [], prompt }) {
    for (const arg of args) if (arg.includes(PROMPT)) checkPromptArgument(arg, prompt);
    return [...args];
  },
  open,
};

function checkPromptArgument(arg: string, prompt: string): void {
  const refusal = (problem: string) =>
    new HawserError("INVALID_OPTION", `${problem} Or pass the prompt on stdin, or in a file with ${PROMPT_FILE}.`);
  if (!WHOLE_VALUE.test(arg)) {
    throw refusal(`Make ${PROMPT} a whole argument, or write --flag=${PROMPT}, so that the prompt stays text.`);
  }
  if (prompt.includes("\0")) throw refusal("An argument cannot hold a NUL. Remove it from the prompt.");
  if (Buffer.byteLength(withPrompt(arg, prompt)) > MAX_ARGUMENT_BYTES) {
    throw refusal(`An argument can hold only ${MAX_ARGUMENT_BYTES} bytes. Shorten the prompt.`);
  }
}

/** A space keeps the program from taking a prompt that begins with a dash for a flag. */
function withPrompt(arg: string, prompt: string): string {
  return arg === PROMPT ? prompt.replace(/^-/, " -") : arg.slice(0, -PROMPT.length) + prompt;
}

async function open(context: DialogueContext): Promise<Dialogue> {
  const { args, prompt } = context;
  const folder = args.some((arg) => arg.includes(PROMPT_FILE)) ? await tempFolder("prompt") : undefined;
  const close = () => folder?.[Symbol.asyncDispose]();
  const file = folder && join(folder.path, "prompt.txt");
  try {
    if (file) await writeFile(file, prompt, { mode: 0o600 });
  } catch (error) {
    await close();
    throw error;
  }
  const fill = (arg: string) =>
    WHOLE_VALUE.test(arg) ? withPrompt(arg, prompt) : arg.split(PROMPT_FILE).join(file ?? "");
  const stdin = file || args.some((arg) => WHOLE_VALUE.test(arg)) ? undefined : prompt;
  return { args: args.map(fill), stdin, readableFile: file, close, ...stdoutReader(context) };
}

function stdoutReader({ transcript, redact, maxLineBytes }: DialogueContext): Pick<Dialogue, "read" | "end"> {
  // The bytes are redacted before they are split, because a secret may have several lines.
  const redactor = new Redactor(redact);
  const lines = new Lines(maxLineBytes);
  const decoder = new StringDecoder();
  const answer = new GrowingText(redact);

  function readLine(line: string | number): AgentEvent[] {
    if (typeof line === "number") return transcript.skip(line);
    if (line.trim() === "") return [];
    transcript.noteLastWords(line);
    return transcript.accept({ events: [{ type: "message", text: line.trimEnd() }] });
  }
  function take(bytes: Buffer): AgentEvent[] {
    answer.push(decoder.write(bytes));
    return [...lines.push(bytes)].flatMap(readLine);
  }
  function end({ ok }: Result): AgentEvent[] {
    const events = [...take(redactor.end()), ...readLine(lines.end())];
    if (!ok) return events;
    answer.push(decoder.end());
    const text = answer.end().trimEnd();
    if (answer.isCut) transcript.warn(ANSWER_CUT);
    return [...events, ...transcript.accept({ turnResult: { ok, text } })];
  }
  return { read: (bytes) => take(redactor.push(Buffer.from(bytes))), end };
}
