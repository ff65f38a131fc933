// Derives from a pattern a far simpler one, which runs on raw bytes and finds at least the places where the first matches.
import { completeLength } from "../clean.js";
import type { PatternNode } from "./syntax.js";

/** These limits bound the steps that a sieve takes for each byte. The runs share `MAX_CHARACTERS`. */
const MAX_CHARACTERS = 48;
const MAX_RUN_CHARACTERS = 24;
const MAX_RUNS = 8;
/** A sieve needs at most this many bytes of a match to let it pass. */
export const MAX_SIGN_BYTES = 4096;
/** The sieve gets this many bytes at a time, because a string of this size is cheap to make and to collect. */
const PIECE_BYTES = 96 * 1024;
/** The escapes that set colours, erase and move. A sieve looks past four of them between two characters. */
const STYLE = String.raw`\x1b(?:\[[0-?]{0,32}[@-~]|\(B)`;
/** These are the styles, the links and titles, and the bell. A link has no limit on its length. */
const KNOWN_ESCAPE = String.raw`${STYLE}|\x1b\][^\x07\x1b\r\n]*(?:\x07|\x1b\\)|\x07`;
const ESCAPE_START = String.raw`[\x07\x1b]`;
const NO_ESCAPE = String.raw`[^\x07\x1b]`;
/** One character, or a class of them, that can only be printable ASCII. Cleaning produces no such character. */
const PRINTABLE = /^(?:(?![.\\])[ -~]|\\[dw -/:-@[-`{-~]|\[(?!\^)(?:[ -[^-~]|\\[dw -/:-@[-`{-~]){1,40}\])$/;

/** Each run is a list of characters in a row. Every match contains one of the runs. */
type Runs = string[][];

export class Sieve {
  readonly #plain: RegExp;
  readonly #styled: RegExp;
  /** A single backspace joins two characters of a run only if the second follows it, perhaps after escapes. */
  readonly #struck: RegExp;

  private constructor(runs: Runs, flags: string) {
    const length = Math.floor(MAX_CHARACTERS / runs.length);
    // The groups keep a brace from becoming a quantifier of its new neighbour.
    const groups = runs.map((run) => run.slice(-length).map((character) => `(?:${character})`));
    this.#plain = new RegExp(groups.map((run) => run.join("")).join("|"), flags);
    this.#styled = new RegExp(groups.map(([first, ...rest]) => first + pastEscapes(rest)).join("|"), flags);
    const followers = new Set(groups.flatMap((run) => run.slice(1)));
    this.#struck = new RegExp(`\\x08(?:${["\\x08", ESCAPE_START, ...followers].join("|")})`, flags);
  }

  /** Returns `undefined` if a match needs no printable character. */
  static of(root: PatternNode, flags: string): Sieve | undefined {
    const runs = requiredRuns(root, flags);
    return runs && new Sieve(runs, flags.includes("i") ? "i" : "");
  }

  /** Whether the pattern may match in `raw` once that is cleaned. A bell counts as an escape. */
  passes(raw: Buffer, hasEscapes: boolean, hasBackspaces: boolean): boolean {
    for (let at = 0; at < raw.length; at += PIECE_BYTES) {
      const end = at + PIECE_BYTES + MAX_SIGN_BYTES;
      const piece = raw.toString(
        "latin1",
        at,
        hasEscapes && end < raw.length ? completeLength(raw.subarray(0, end)) : end,
      );
      if ((hasEscapes ? this.#styled : this.#plain).test(piece)) return true;
      if (hasBackspaces && this.#struck.test(piece)) return true;
    }
    return false;
  }
}

/**
 * Returns a pattern for the rest of a run. Only an escape that follows a start of the run can split a match, so no other
 * escape is read. Styles are skipped. Any other escape lets the output pass, unless it is known and the run does not go
 * on after it. Each branch takes a character first, because the engine then rejects most places by two bytes.
 */
function pastEscapes([next, ...rest]: string[]): string {
  if (next === undefined) return "";
  const isDecided = `(?:${STYLE}){1,4}${NO_ESCAPE}|(?:${KNOWN_ESCAPE}){1,8}(?!${next})${NO_ESCAPE}`;
  const goesOn = `(?:${next}|${STYLE}(?:${STYLE}){0,3}${next})${pastEscapes(rest)}`;
  return `(?:${goesOn}|${ESCAPE_START}(?<=(?!${isDecided}).))`;
}

/** Returns a string's longest stretch of printable ASCII, or the start of that, as a pattern. */
export function printablePart(text: string): PatternNode {
  const stretches = text.slice(0, MAX_SIGN_BYTES).match(/[ -~]+/g) ?? [];
  const longest = stretches.reduce((a, b) => (b.length > a.length ? b : a), "").slice(0, MAX_RUN_CHARACTERS);
  const parts = [...longest].map((character) => character.replace(/\W/, "\\$&"));
  return { is: "sequence", parts: parts.map((source) => ({ is: "character", source })) };
}

function requiredRuns(root: PatternNode, flags: string): Runs | undefined {
  // With these two flags together, the Kelvin sign matches k, and the long s matches s.
  const folds = flags.includes("i") && flags.includes("u");
  const isPrintable = (source: string) =>
    PRINTABLE.test(source) && !(folds && new RegExp(source, "iu").test("\u212a\u017f"));

  function runsOf(node: PatternNode): Runs | undefined {
    if (node.is === "character") return isPrintable(node.source) ? [[node.source]] : undefined;
    if (node.is === "repeat") return node.min > 0 ? runsOf(node.body) : undefined;
    if (node.is === "sequence") return bestOf(candidatesIn(node.parts));
    if (node.is !== "choice") return undefined;
    const branches = node.parts.map(runsOf);
    const runs = branches.flatMap((branch) => branch ?? []);
    return branches.includes(undefined) || runs.length > MAX_RUNS ? undefined : runs;
  }

  function* candidatesIn(parts: PatternNode[]): Generator<Runs | undefined> {
    let run: string[] = [];
    for (const part of parts) {
      const { body, min, max } = part.is === "repeat" ? part : { body: part, min: 1, max: 1 };
      if (body.is === "character" && min > 0 && isPrintable(body.source)) {
        const copies = Array<string>(Math.min(min, MAX_RUN_CHARACTERS)).fill(body.source);
        run = [...run, ...copies].slice(-MAX_RUN_CHARACTERS);
        yield [run];
        if (max > min) run = copies;
      } else {
        run = [];
        yield runsOf(part);
      }
    }
  }

  return runsOf(root);
}

/** The longer the shortest run is, the less output passes the sieve. */
function bestOf(candidates: Iterable<Runs | undefined>): Runs | undefined {
  const strength = (runs: Runs | undefined) => (runs ? Math.min(...runs.map(({ length }) => length)) : 0);
  let best: Runs | undefined;
  for (const runs of candidates) if (strength(runs) > strength(best)) best = runs;
  return best;
}
