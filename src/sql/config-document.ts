// The config file as YAML. Any text in it may be a secret, so errors give the line and quote nothing of it.
import type * as Yaml from "yaml";
import { HawserError } from "../core/errors.js";
import { nearest } from "../core/nearest.js";

const QUOTE_ADVICE = "Put a value in single quotes if it begins with punctuation, or holds a colon and a space.";
/** The parser's own messages quote the source. */
const PROBLEMS: Partial<Record<Yaml.ErrorCode, string>> = {
  DUPLICATE_KEY: "this key is there twice.",
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs.",
  MULTIPLE_DOCS: "a second YAML document begins here, and there can be only one.",
};

interface Source {
  yaml: typeof Yaml;
  document: Yaml.Document;
  lines: Yaml.LineCounter;
  path: string;
}

export async function parseConfig(text: string, path: string): Promise<Entry> {
  const yaml = await import("yaml");
  const lines = new yaml.LineCounter();
  // The failsafe schema leaves every scalar as text, so that the password 0123 keeps its zero.
  const options = { schema: "failsafe", lineCounter: lines, prettyErrors: false };
  const document = yaml.parseDocument(text.replace(/\r\n?/g, "\n"), options);
  const source = { yaml, document, lines, path };
  // An unknown tag is only a warning, but it would drop the first word of a password such as !secret.
  const [problem] = [...document.errors, ...document.warnings];
  if (!problem) return new Entry(source, "the file", document.contents, document.contents?.range[0] ?? 0);
  const advice = PROBLEMS[problem.code] ?? `this is not valid YAML. Check the indentation. ${QUOTE_ADVICE}`;
  throw new Entry(source, "", undefined, problem.pos[0]).error(advice);
}

/** A key, its value and its place. */
export class Entry {
  readonly key: string;
  /** The file and the line. */
  readonly where: string;
  readonly #source: Source;
  readonly #value: unknown;

  constructor(source: Source, key: string, value: unknown, offset: number) {
    this.key = key;
    this.where = `${source.path}, line ${Math.max(source.lines.linePos(offset).line, 1)}`;
    this.#source = source;
    this.#value = source.yaml.isAlias(value) ? value.resolve(source.document) : value;
  }

  get isMap(): boolean {
    return this.#source.yaml.isMap(this.#value);
  }

  error(problem: string): HawserError {
    return new HawserError("INVALID_OPTION", `${this.where}: ${problem}`, { path: this.#source.path });
  }

  text(): string {
    const value = this.#value;
    if (this.#source.yaml.isScalar(value) && (value.value || value.type !== "PLAIN")) return String(value.value);
    throw this.error(`${this.key} needs one piece of text as its value. ${QUOTE_ADVICE}`);
  }

  entries(): Entry[] {
    const { isMap, isScalar } = this.#source.yaml;
    const map = this.#value;
    if (!map || (isScalar(map) && !map.value)) return [];
    if (!isMap(map)) throw this.error(`${this.key} must hold lines of the form "KEY: VALUE", with the space.`);
    return map.items.map(({ key, value }) => {
      if (!isScalar(key)) throw this.error(`${this.key} has a key that is not text. ${QUOTE_ADVICE}`);
      return new Entry(this.#source, String(key.value), value, key.range?.[0] ?? 0);
    });
  }

  /** Keys may be in any letter case. */
  fields<const Key extends string>(known: readonly Key[]): Partial<Record<Key, Entry>> {
    const fields: Partial<Record<Key, Entry>> = {};
    for (const entry of this.entries()) {
      const key = known.find((candidate) => candidate === entry.key.toLowerCase());
      if (key === undefined) {
        const near = nearest(entry.key, known);
        throw entry.error(`unknown key. ${near ? `Did you mean ${near}?` : `Known here: ${known.join(", ")}.`}`);
      }
      if (fields[key]) throw entry.error(`${key} is there twice.`);
      fields[key] = entry;
    }
    return fields;
  }
}
