// Types a model's text into a terminal as a person would: with Enter, and each line at its own prompt. Lines that are
// typed ahead reach the terminal in the line editor's mode, and the program that a line starts may lose or misread them.

import { HawserError } from "../../core/errors.js";
import { checkSize, MAX_TYPED_CHARACTERS } from "../../core/size-limits.js";
import { counted } from "../../core/words.js";
import type { Job } from "../../exec/job-types.js";
import { type Caret, caretOf, untilPrompt } from "./prompt.js";
import { pythonStatements } from "./python-statements.js";

export const WRITE_TIMEOUT_MS = 5000;
/** Each prompt takes some 30 ms to confirm, so the lines beyond these are typed at once. */
const MAX_PACED_LINES = 200;
const ENTER = "\r";
const LITERAL_TAB = "\x16\t";
const NODE_PROMPT = "> ";
const CHAINED_CALL = /^\s*\??\.[\w$]+\(/;
const PYTHON_PROMPT = /^(?:>>>|In \[\d+\]:) $/;
/** gdb has a pager of its own, which no variable switches off, and which would take the next line as its answer. */
const GDB_PAGER = /c to continue without paging--$/;

export interface Typed {
  /** The caret just before the last part was typed. */
  before: Caret;
  notes: string[];
}

/** `deadline` is a time of `performance.now`. The lines that have had no prompt by then are typed ahead. */
export async function typeText(
  job: Job,
  text: string,
  first: Caret,
  deadline: number,
  signal: AbortSignal,
): Promise<Typed> {
  checkSize("The text for a terminal", text.length, MAX_TYPED_CHARACTERS, "characters");
  const parts = partsOf(text, first);
  let before = first;
  for (let at = 0; ; ) {
    const isPaced = before.prompt !== undefined && at < MAX_PACED_LINES && performance.now() < deadline;
    const end = isPaced ? at + 1 : parts.length;
    await job.write(parts.slice(at, end).join(""), { timeoutMs: WRITE_TIMEOUT_MS }).catch((error: unknown) => {
      if (at === 0 || !(error instanceof HawserError)) throw error;
      const typed = counted(lineCount(parts.slice(0, at)), "line");
      throw new HawserError(error.code, `${error.message} Already typed: ${typed}.`, { cause: error });
    });
    at = end;
    if (at === parts.length) return { before, notes: [] };
    const next = await nextPrompt(job, before, deadline, signal);
    if (!next)
      return { before, notes: [`The job ended with ${counted(lineCount(parts.slice(at)), "line")} still to type.`] };
    before = next;
  }
}

/** Resolves to the caret at which the next line can be typed, or to `undefined` if the job ends first. */
async function nextPrompt(job: Job, before: Caret, deadline: number, signal: AbortSignal): Promise<Caret | undefined> {
  const wait = { before, isEntered: true, endsAtSilence: true };
  const waited = await untilPrompt(job, wait, deadline - performance.now(), signal);
  if (waited === "exited") return undefined;
  const caret = await caretOf(job);
  if (waited === "timeout" || !GDB_PAGER.test(caret.line)) return caret;
  await job.write(`c${ENTER}`, { timeoutMs: WRITE_TIMEOUT_MS });
  return nextPrompt(job, { ...caret, prompt: "repl" }, deadline, signal);
}

/** Splits text into the parts that are each typed at one prompt. Every part but the last ends with Enter. */
function partsOf(text: string, { line: prompt, prompt: kind, screen }: Caret): string[] {
  const given = text.split(/\r\n?|\n/);
  const lines = prompt === NODE_PROMPT ? withChainsJoined(given) : given;
  const unfinished = lines.pop() ?? "";
  const rest = unfinished ? [unfinished] : [];
  // An escape means that the text holds keys, and a Tab in a single line asks for completion.
  const isPaste = lines.length + rest.length > 1 && (kind === "repl" || kind === "shell") && !text.includes("\x1b");
  if (!isPaste) return [...lines.map((line) => line + ENTER), ...rest];

  const marksPaste = screen?.bracketedPaste === true;
  const pasted = (block: string) => `\x1b[200~${block}\x1b[201~`;
  const literal = (line: string) => {
    if (!line.includes("\t")) return line;
    return marksPaste ? pasted(line) : line.replaceAll("\t", LITERAL_TAB);
  };
  if (!PYTHON_PROMPT.test(prompt)) return [...lines.map((line) => literal(line) + ENTER), ...rest.map(literal)];

  const statements = pythonStatements([...lines, ...rest]);
  const parts = statements.flatMap((statement, at) => {
    const staysOpen = unfinished !== "" && at === statements.length - 1;
    const block = statement.needsBlankLine && !staysOpen ? [...statement.lines, ""] : statement.lines;
    // IPython, and Python from 3.13 on, indent each typed line by themselves, but leave a paste as it is.
    if (marksPaste && block.length > 1) return pasted(block.join(ENTER)) + ENTER;
    return block.map((line) => literal(line) + ENTER);
  });
  return unfinished ? [...parts.slice(0, -1), (parts.at(-1) ?? ENTER).slice(0, -1)] : parts;
}

/** Node would run the first line of a chain of calls by itself, and take the next line for one of its dot commands. */
function withChainsJoined(lines: readonly string[]): string[] {
  const joined: string[] = [];
  let isInTemplate = false;
  let previous = "";
  for (const line of lines) {
    const last = joined.at(-1);
    const mayEndInComment = /(?<!:)\/\//.test(previous);
    if (last && !mayEndInComment && !isInTemplate && CHAINED_CALL.test(line))
      joined.splice(-1, 1, last + line.trimStart());
    else joined.push(line);
    previous = line;
    if (line.split("`").length % 2 === 0) isInTemplate = !isInTemplate;
  }
  return joined;
}

function lineCount(parts: readonly string[]): number {
  return parts.join("").replace(/\r$/, "").split(ENTER).length;
}
