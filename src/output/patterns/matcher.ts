import { longestLine, mostSteps } from "./cost.js";
import { printablePart, Sieve } from "./sieve.js";
import { type PatternNode, parsePattern, requiredText } from "./syntax.js";

/** A search that cannot take more steps than this ends within a few milliseconds, and so runs on the event loop. */
const MAX_STEPS_HERE = 4e6;
/** A longer RegExp may take long to compile. */
const MAX_SOURCE_HERE = 300;
/** The runtime's search for a longer string can take quadratic time. */
const MAX_PLAIN_CHARACTERS = 200;
/** Shorter required text is in so much output that a sieve is worth its time. */
const MIN_TELLING_CHARACTERS = 4;
/** The characters that are common in output, with the most common first. */
const BY_FREQUENCY = " etsoirnalcd/.01pum2-hgf:_bywkv";
const [BEL, BACKSPACE, ESC] = [0x07, 0x08, 0x1b];

/** Finds a caller's string or RegExp in text, and never holds up the event loop for long. */
export class Matcher {
  readonly #pattern: string | RegExp;
  readonly #signal: AbortSignal;
  readonly #tree: PatternNode | undefined;
  /** Every match contains this text, which has no character that cleaning could produce. */
  readonly #required: string;
  #sieve: { made: Sieve | undefined } | undefined;

  constructor(pattern: string | RegExp, signal: AbortSignal) {
    this.#pattern = pattern;
    this.#signal = signal;
    let required = "";
    if (typeof pattern === "string") required = /[^\n\ufffd␀\ud800-\udfff]{1,64}/.exec(pattern)?.[0] ?? "";
    else {
      this.#tree = parsePattern(pattern);
      if (this.#tree && !pattern.ignoreCase) required = requiredText(this.#tree).slice(0, MAX_PLAIN_CHARACTERS);
    }
    this.#required = required;
  }

  /** Rules out most output without decoding or cleaning it. */
  mayMatch(raw: Buffer): boolean {
    // Cleaning removes these three bytes, or text along with them, and so can join two pieces of text.
    const hasEscapes = raw.includes(ESC) || raw.includes(BEL);
    const hasBackspaces = raw.includes(BACKSPACE);
    if (hasEscapes || hasBackspaces) return this.#sieveOnce()?.passes(raw, hasEscapes, hasBackspaces) ?? true;
    const sieve = this.#required.length < MIN_TELLING_CHARACTERS ? this.#sieveOnce() : undefined;
    return sieve ? sieve.passes(raw, false, false) : includesText(raw, this.#required);
  }

  async matches(text: string): Promise<boolean> {
    return (await this.indexesIn([text], 1))[0] !== -1;
  }

  /** Resolves to the index of the first match in each text, or -1. The list may end after `maxHits` matches. */
  async indexesIn(texts: string[], maxHits: number): Promise<number[]> {
    const pattern = this.#pattern;
    if (typeof pattern === "string") return texts.map((text) => indexOfText(text, pattern));
    if (!texts.some((text) => text.includes(this.#required))) return texts.map(() => -1);
    const { source, flags } = pattern;
    const steps = this.#mostSteps(texts, flags);
    // `search` ignores the `lastIndex` that a global pattern carries.
    if (steps <= MAX_STEPS_HERE && source.length <= MAX_SOURCE_HERE) return texts.map((text) => text.search(pattern));
    const { scanElsewhere } = await import("./lanes.js");
    return scanElsewhere({ source, flags, texts, maxHits }, this.#tree, steps, this.#signal);
  }

  #sieveOnce(): Sieve | undefined {
    const pattern = this.#pattern;
    this.#sieve ??= {
      made:
        typeof pattern === "string"
          ? Sieve.of(printablePart(pattern), "")
          : this.#tree && Sieve.of(this.#tree, pattern.flags),
    };
    return this.#sieve.made;
  }

  #mostSteps(texts: string[], flags: string): number {
    if (!this.#tree) return Infinity;
    const longest = texts.reduce((a, b) => (b.length > a.length ? b : a));
    const shares = texts.reduce((sum, text) => sum + text.length + 1, 0) / (longest.length + 1);
    const rough = shares * mostSteps(this.#tree, flags, longest.length, longest.length);
    if (rough <= MAX_STEPS_HERE || texts.length > 1) return rough;
    return mostSteps(this.#tree, flags, longest.length, longestLine(longest));
  }
}

/** The runtime stops at each copy of the text's first character, so the search begins with the rarest one. */
function includesText(raw: Buffer, text: string): boolean {
  const rarity = (at: number) => BY_FREQUENCY.indexOf(text.charAt(at)) + 1 || Infinity;
  let rarest = 0;
  for (let at = 1; at < text.length - 1; at++) if (rarity(at) > rarity(rarest)) rarest = at;
  const first = raw.indexOf(text.slice(rarest));
  return first >= 0 && raw.includes(text, Math.max(first - Buffer.byteLength(text), 0));
}

/** Like `indexOf`, in linear time. A long string is found by the method of Knuth, Morris and Pratt. */
function indexOfText(text: string, wanted: string): number {
  if (wanted.length > text.length) return -1;
  const first = text.indexOf(wanted.slice(0, MAX_PLAIN_CHARACTERS));
  if (first < 0 || wanted.length <= MAX_PLAIN_CHARACTERS) return first;
  const fallback = new Int32Array(wanted.length + 1);
  function advance(matched: number, code: number): number {
    let length = matched;
    while (length > 0 && wanted.charCodeAt(length) !== code) length = fallback[length] as number;
    return wanted.charCodeAt(length) === code ? length + 1 : 0;
  }
  for (let at = 1; at < wanted.length; at++) fallback[at + 1] = advance(fallback[at] as number, wanted.charCodeAt(at));
  for (let at = first, matched = 0; at < text.length; at++) {
    matched = advance(matched, text.charCodeAt(at));
    if (matched === wanted.length) return at + 1 - matched;
  }
  return -1;
}
