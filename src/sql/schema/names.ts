// Writes names as SQL, and finds the table that a user's text means.
import type { Value } from "../types.js";

const PLAIN = /^[a-z][a-z\d_]*$/;
const PART = /\s*(?:"((?:[^"]|"")*)"|`((?:[^`]|``)*)`|\[([^\]]*)\]|([^\s."`](?:[^."`]*[^\s."`])?))\s*(\.|$)/y;
const MAX_PARTS = 3;

interface NameRules {
  quote: '"' | "`";
  /** The words that need quotes, in lower case. If they are not known, every name gets quotes. */
  keywords: Set<string> | undefined;
  /** Whether the engine ignores letter case in a table's name. */
  ignoresCase: "always" | "unquoted" | "never";
}

export interface QualifiedName {
  /** The unquoted parts of the full name, which end with the schema and the table. */
  path: string[];
  /** How many of the last parts a statement must give. */
  partsNeeded: number;
}

export interface NamePart {
  text: string;
  isQuoted: boolean;
}

export class Names {
  readonly #rules: NameRules;

  constructor(rules: NameRules) {
    this.#rules = rules;
  }

  readonly quote = (name: Value | undefined): string => {
    const { quote, keywords } = this.#rules;
    const text = String(name);
    const isPlain = PLAIN.test(text) && keywords?.has(text) === false;
    return isPlain ? text : quote + text.replaceAll(quote, quote + quote) + quote;
  };

  of({ path, partsNeeded }: QualifiedName): string {
    return path.slice(-partsNeeded).map(this.quote).join(".");
  }

  /** Finds the relation that the engine would take these parts for. */
  resolve<T extends QualifiedName>(parts: NamePart[], relations: T[]): T | undefined {
    const { ignoresCase } = this.#rules;
    return findRelation(parts, relations, ({ text, isQuoted }, real) => {
      if (ignoresCase === "always") return text.toLowerCase() === real.toLowerCase();
      return real === (ignoresCase === "never" || isQuoted ? text : text.replace(/[A-Z]/g, (c) => c.toLowerCase()));
    });
  }

  /** A shell removes quotes, so the exact spelling comes first, and then the engine's own reading. */
  resolveTyped<T extends QualifiedName>(text: string, relations: T[]): T | undefined {
    const readings = readingsOf(text);
    const exact = readings.map((parts) => findRelation(parts, relations, (part, real) => part.text === real));
    return [...exact, ...readings.map((parts) => this.resolve(parts, relations))].find(Boolean);
  }
}

/** Lists the ways to read a name: as SQL, and then as bare text in which a dot may be part of the table's name. */
export function readingsOf(text: string): NamePart[][] {
  const pieces = text.split(".");
  const bare = pieces.slice(0, MAX_PARTS).map((_, at) => [...pieces.slice(0, at), pieces.slice(at).join(".")]);
  const parsed = parseName(text);
  return [...(parsed ? [parsed] : []), ...bare.map((parts) => parts.map((part) => ({ text: part, isQuoted: false })))];
}

export function parseName(name: string): NamePart[] | undefined {
  const parts: NamePart[] = [];
  PART.lastIndex = 0;
  for (let match = PART.exec(name); match; match = PART.exec(name)) {
    const [, doubled, backquoted, bracketed, bare, dot] = match;
    const text = doubled?.replaceAll('""', '"') ?? backquoted?.replaceAll("``", "`") ?? bracketed ?? bare ?? "";
    parts.push({ text, isQuoted: bare === undefined });
    if (!dot) return parts;
  }
  return undefined;
}

/** Returns the character, and its other letter case if that is one character too. */
export function caseForms(character: string): string[] {
  const forms = new Set([character, character.toLowerCase(), character.toUpperCase()]);
  return [...forms].filter((form) => [...form].length === 1);
}

export function lastPart(parts: NamePart[]): string {
  return parts.at(-1)?.text ?? "";
}

function findRelation<T extends QualifiedName>(
  parts: NamePart[],
  relations: T[],
  isSame: (part: NamePart, real: string) => boolean,
) {
  const spells = (path: string[]) =>
    path.length === parts.length && parts.every((part, at) => isSame(part, path[at] ?? ""));
  return (
    relations.find(({ path, partsNeeded }) => parts.length >= partsNeeded && spells(path.slice(-parts.length))) ??
    // DuckDB lets a name leave out the schema `main` after the name of a database.
    relations.find(({ path }) => path[1] === "main" && spells(path.toSpliced(1, 1)) && path.length === MAX_PARTS)
  );
}
