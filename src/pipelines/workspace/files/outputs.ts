// Matches paths against the globs in a step's `outputs`. As in a shell, `*` stops at a slash and `**` does not.
import { posix } from "node:path";
import { type ByteString, textOf } from "../../../files/names.js";

/** Matches an escaped character, a class in brackets, a run of stars, or any other character. */
const GLOB_TOKEN = /\\(.)|\[([!^]?)((?:\[:\w+:\]|[^\]])+)\]|\*+|./gsu;

type Part = "**" | ((name: string) => boolean);

export class OutputPatterns {
  readonly #patterns: Part[][];

  constructor(outputs: readonly string[]) {
    this.#patterns = outputs.map((output) => namesOf(posix.normalize(output)).map(partOf));
  }

  /** Whether a pattern names this path, or a folder that holds it. */
  covers(path: ByteString): boolean {
    return this.#patterns.some((parts) => matches(parts, namesOf(textOf(path)), false));
  }

  /** Whether a pattern may name something in this folder. */
  reachesInto(folder: ByteString): boolean {
    return this.#patterns.some((parts) => matches(parts, namesOf(textOf(folder)), true));
  }
}

function namesOf(path: string): string[] {
  return path.split("/").filter((name) => name !== "" && name !== ".");
}

/** `whenShort` is the result for a path that ends before the pattern does. */
function matches(parts: Part[], names: string[], whenShort: boolean): boolean {
  const reached = reach(parts, names);
  return reached.some((places) => places.has(parts.length)) || (whenShort && reached.length > names.length);
}

/**
 * Lists the places in `pattern` at which a match can stand after none, one and more of the items, for as long as there
 * are any. All of them are followed at once, so no pattern backtracks. `**` stands for any number of items.
 */
function reach(pattern: Part[], items: string[]): Set<number>[] {
  const reached: Set<number>[] = [];
  for (let places = new Set([0]); places.size > 0; ) {
    for (const place of places) if (pattern[place] === "**") places.add(place + 1);
    const item = items[reached.push(places) - 1];
    if (item === undefined) break;
    const next = new Set<number>();
    for (const place of places) {
      const part = pattern[place];
      if (part === "**") next.add(place);
      else if (part?.(item)) next.add(place + 1);
    }
    places = next;
  }
  return reached;
}

/** Compiles the glob for one name in a path. A name such as `[id]` also matches itself. */
function partOf(glob: string): Part {
  if (glob === "**") return glob;
  if (!/[\\[*?]/.test(glob)) return (name) => name === glob;
  const pattern = Array.from(glob.matchAll(GLOB_TOKEN), ([token, escaped, negated, members]): Part => {
    if (token.startsWith("*")) return "**";
    if (members === undefined) return (character) => token === "?" || character === (escaped ?? token);
    const anyOf = new RegExp(`[${negated ? "^" : ""}${classOf(members)}]`, "u");
    return (character) => anyOf.test(character);
  });
  return (name) => {
    const characters = [...name];
    return name === glob || reach(pattern, characters)[characters.length]?.has(pattern.length) === true;
  };
}

const NAMED_CLASSES: Record<string, string> = {
  alnum: "A-Za-z0-9",
  alpha: "A-Za-z",
  digit: "0-9",
  lower: "a-z",
  upper: "A-Z",
  xdigit: "A-Fa-f0-9",
};

/** A range that runs backwards matches nothing, as in git. */
function classOf(members: string): string {
  return members.replace(/\[:(\w+):\]|(.)-(.)|./gsu, (token, named, from, to) => {
    if (named !== undefined) return NAMED_CLASSES[named] ?? "";
    if (from === undefined) return literal(token);
    return from <= to ? `${literal(from)}-${literal(to)}` : "";
  });
}

function literal(character: string): string {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}
