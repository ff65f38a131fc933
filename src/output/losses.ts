// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
import { isUtf8 } from "node:buffer";
import type { Warning } from "../core/errors.js";
import { ESCAPE, withoutEscapes } from "./clean.js";
import { overwritesAnything, overwritesText } from "./redraws.js";

const NOTICES = {
  overwritten: ["TEXT_OVERWRITTEN", "has text that carriage returns or backspaces overwrote, which is not shown"],
  insideEscape: ["TEXT_OVERWRITTEN", "has text inside escape sequences, which is not shown"],
  joined: ["TEXT_OVERWRITTEN", "has cursor moves, which are left out, so that separate pieces of text run together"],
  controls: ["TEXT_OVERWRITTEN", "has control characters, which are shown as \ufffd"],
  undecodable: ["TEXT_NOT_UTF8", "has bytes that are not UTF-8, which are shown as \ufffd"],
  wide: ["TEXT_NOT_UTF8", "has a NUL byte beside each character, so it may not be UTF-8"],
} as const satisfies Record<string, [Warning["code"], string]>;
type Loss = keyof typeof NOTICES;

/** Output without these characters loses nothing in cleaning. */
const SPECIAL = /[\0-\x08\x0b-\x1f\x7f-\x9f]/;
/** The control characters that are shown as U+FFFD wherever they stand. */
const SHOWN_CONTROL = /[\x01-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]/;
const WIDE_TEXT = /(?:[\t\n\r -~]\0(?:\0\0)?){5}/;
/** Escapes that move the cursor to the right or to another place, as a program does to lay out a table. */
const JUMP = /\x1b\[(?:\d*[BCE]|\d+(?:;\d+)?[Hfd]|(?:[2-9]|\d\d+)G)/g;
/**
 * Escapes that programs send to style or steer a terminal: control sequences; titles, links, colours, progress and
 * prompt marks; queries; character sets and modes. Any other escape is more likely a stray ESC in front of data.
 */
const DECORATION =
  /^(?:\x07|\x1b(?:\[|\](?:[0-478]|9;4|1[0-2]|104|11[0-2]|133|633|3008)[;\x07\x1b]|P[+$]q|[()*+][0-2AB]|#\d|%[@G]|[6-9=>DEHMc\\]$))/;

/** Collects the ways in which `clean` hides parts of a stream, so that the clean text can come with a warning. */
export class CleaningLosses {
  readonly #found = new Set<Loss>();
  #splitBytes: number;
  #hasRedraws = false;

  /** The first `splitBytes` bytes are the rest of a character that began earlier, and cause no warning. */
  constructor(splitBytes = 0) {
    this.#splitBytes = splitBytes;
  }

  /** `bytes` must begin and end between characters. `midLine` says that they may begin inside a line. */
  inspect(bytes: Buffer, midLine = false): this {
    this.inspectFrames(this.inspectPiece(bytes), midLine);
    return this;
  }

  /** `text` must have no escapes. */
  inspectFrames(text: string, midLine: boolean): void {
    const found = this.#found;
    if (found.has("overwritten")) return;
    this.#hasRedraws ||= overwritesAnything(text);
    if (overwritesText(text, midLine)) found.add("overwritten");
  }

  /** Finds the losses for which no whole frames are needed. Returns the text for `inspectFrames`, which may be empty. */
  inspectPiece(bytes: Buffer): string {
    const found = this.#found;
    if (!isUtf8(this.#splitBytes > 0 ? bytes.subarray(this.#splitBytes) : bytes)) found.add("undecodable");
    this.#splitBytes = 0;
    const raw = bytes.toString();
    if (!SPECIAL.test(raw)) return "";
    if (raw.includes("\0") && WIDE_TEXT.test(raw)) found.add("wide");
    const hasEscapes = raw.includes("\x1b");
    if (hasEscapes && !found.has("insideEscape") && raw.match(ESCAPE)?.some((sequence) => !DECORATION.test(sequence)))
      found.add("insideEscape");
    const text = withoutEscapes(raw);
    if (hasEscapes && !found.has("joined") && joinsText(raw)) found.add("joined");
    if (!found.has("controls") && SHOWN_CONTROL.test(text)) found.add("controls");
    return text;
  }

  /** Returns at most one warning for each code. `advice` says how to see the bytes. */
  warnings(subject = "The output", advice = "pipe the command through cat -v or od -c"): Warning[] {
    if (this.#found.size === 0) return [];
    // Only output that is text gets the benefit of looking like progress. In other output, a redraw may be chance.
    if (this.#hasRedraws && this.#found.has("undecodable")) this.#found.add("overwritten");
    const byCode = new Map<Warning["code"], Warning>();
    for (const [loss, [code, problem]] of Object.entries(NOTICES)) {
      // Binary data is full of control characters, and one notice about it is enough.
      if (loss === "controls" && this.#found.has("undecodable")) continue;
      if (this.#found.has(loss as Loss) && !byCode.has(code))
        byCode.set(code, { code, message: `${subject} ${problem}. To see the bytes, ${advice}.` });
    }
    return [...byCode.values()];
  }

  /** Returns the `warnings` field of a page, which is absent if nothing was hidden. */
  asField(): { warnings?: Warning[] } {
    const warnings = this.warnings();
    return warnings.length > 0 ? { warnings } : {};
  }
}

function joinsText(raw: string): boolean {
  const marked = raw.replace(JUMP, "\x01");
  return marked !== raw && /[^\s\x01]\x01+[^\s\x01]/.test(withoutEscapes(marked));
}

/** Whether a warning is about the clean text alone, and so of no use to a reader who gets the bytes. */
export function isAboutCleaning({ code }: Warning): boolean {
  return code === "TEXT_OVERWRITTEN" || code === "TEXT_NOT_UTF8";
}
