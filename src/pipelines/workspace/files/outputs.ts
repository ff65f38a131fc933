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
function matches([part, ...parts]: Part[], names: string[], whenShort: boolean): boolean {
  const [name, ...rest] = names;
  if (part === undefined) return true;
  if (part === "**") {
    return matches(parts, names, whenShort) || (name !== undefined && matches([part, ...parts], rest, whenShort));
  }
  return name === undefined ? whenShort : part(name) && matches(parts, rest, whenShort);
}

/** Compiles the glob for one name in a path. A name such as `[id]` also matches itself. */
function partOf(glob: string): Part {
  if (glob === "**") return glob;
  const source = glob.replace(GLOB_TOKEN, (token, escaped, negated, members) => {
    if (members !== undefined) return `[${negated ? "^" : ""}${classOf(members)}]`;
    if (token.startsWith("*")) return ".*";
    return token === "?" ? "." : literal(escaped ?? token);
  });
  const pattern = new RegExp(`^${source}$`, "su");
  return (name) => name === glob || pattern.test(name);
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
