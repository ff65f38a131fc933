import { dirname, resolve } from "node:path";
import * as yaml from "yaml";
import { HawserError, messageOf } from "../../core/errors.js";
import { readText } from "../../core/text.js";
import { parseYaml } from "../../core/yaml.js";
import { check, type Path } from "./check.js";
import { withAbsolutePaths } from "./paths.js";
import { type Checked, type JsonSchema, jsonSchema, schemaAt } from "./schema.js";

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const SILENCE_MS = 10_000;
const MAX_ALIAS_USES = 10_000;

/** Reads and checks a pipeline file. Its paths are made absolute. */
export async function readPipeline(file: string): Promise<Checked> {
  const text = await readText({ path: file, silenceMs: SILENCE_MS }, file, MAX_FILE_BYTES);
  const { document, where } = parseYaml(yaml, text, file, { merge: true });
  const place = (path: Path) => `${where(offsetOf(document.contents, path, 0))}: `;
  const plain = (): unknown => {
    try {
      return document.toJS({ maxAliasCount: MAX_ALIAS_USES }) ?? {};
    } catch (cause) {
      throw new HawserError("INVALID_OPTION", `${file}: ${messageOf(cause)}.`, { cause, path: file });
    }
  };
  return withAbsolutePaths(check(asMeant(plain(), jsonSchema(), [], place), place), dirname(resolve(file)));
}

/** Keys and choices may be in any letter case, and a number is made where one is wanted. */
function asMeant(value: unknown, schema: JsonSchema | undefined, path: Path, place: (path: Path) => string): unknown {
  const spelt = (typed: string, known: string[] = []) => known.find((one) => sameLetters(one, typed)) ?? typed;
  if (!schema) return value;
  if (typeof value === "string") {
    const numeric = schema.type === "number" || schema.type === "integer";
    return numeric && /^-?\d*\.?\d+$/.test(value) ? Number(value) : spelt(value, schema.enum);
  }
  if (Array.isArray(value)) return value.map((item, at) => asMeant(item, schema.items, [...path, at], place));
  if (typeof value !== "object" || value === null || !schema.properties) return value;
  const meant = new Map<string, unknown>();
  for (const [typed, item] of Object.entries(value)) {
    const key = spelt(typed, Object.keys(schema.properties));
    if (meant.has(key)) throw new HawserError("INVALID_OPTION", `${place([...path, key])}${key} is there twice.`);
    meant.set(key, asMeant(item, schemaAt(schema, key), [...path, key], place));
  }
  return Object.fromEntries(meant);
}

/** Of the key at the path's end, or else of the nearest thing on the way there. */
function offsetOf(node: unknown, [key, ...rest]: Path, otherwise: number): number {
  if (key === undefined) return otherwise;
  if (yaml.isSeq(node) && typeof key === "number") {
    const item = node.items[key];
    return offsetOf(item, rest, (yaml.isNode(item) && item.range?.[0]) || otherwise);
  }
  const pair = yaml.isMap(node) && node.items.findLast((item) => sameLetters(String(item.key), String(key)));
  return pair ? offsetOf(pair.value, rest, (yaml.isNode(pair.key) && pair.key.range?.[0]) || otherwise) : otherwise;
}

function sameLetters(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}
