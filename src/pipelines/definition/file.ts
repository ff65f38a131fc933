import { dirname } from "node:path";
import * as yaml from "yaml";
import { HawserError, messageOf } from "../../core/errors.js";
import { readText } from "../../core/text.js";
import { parseYaml } from "../../core/yaml.js";
import { checkDefinition, type JsonSchema, type KeyPath, type Locate, schemaAt } from "./check.js";
import { jsonSchema, type ValidPipeline } from "./schema.js";

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const SILENCE_MS = 10_000;
const MAX_ALIAS_USES = 10_000;

const equalIgnoringCase = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();

/** Reads and checks a pipeline file. The paths in the result are absolute. */
export async function readPipeline(file: string): Promise<ValidPipeline> {
  const text = await readText({ path: file, silenceMs: SILENCE_MS }, file, MAX_FILE_BYTES);
  const { document, where } = parseYaml(yaml, text, file, { merge: true });
  const locate: Locate = (path) => `${where(offsetOf(document.contents, path, 0))}: `;
  let definition: unknown;
  try {
    definition = document.toJS({ maxAliasCount: MAX_ALIAS_USES }) ?? {};
  } catch (cause) {
    throw new HawserError("INVALID_OPTION", `${file}: ${messageOf(cause)}.`, { cause, path: file });
  }
  return checkDefinition(normalize(definition, jsonSchema(), [], locate), dirname(file), locate);
}

/** Corrects the letter case of keys and choices, and turns text into a number or a boolean where the schema wants one. */
function normalize(value: unknown, schema: JsonSchema, path: KeyPath, locate: Locate): unknown {
  const child = (key: PropertyKey, item: unknown) => normalize(item, schemaAt(schema, key), [...path, key], locate);
  const respell = (typed: string, known: string[] = []) => known.find((key) => equalIgnoringCase(key, typed)) ?? typed;
  if (typeof value === "string") {
    if (schema.type === "boolean" && /^(true|yes|on|false|no|off)$/i.test(value)) return /^(t|y|on)/i.test(value);
    const wantsNumber = schema.type === "number" || schema.type === "integer";
    return wantsNumber && /^-?\d*\.?\d+$/.test(value) ? Number(value) : respell(value, schema.enum?.map(String));
  }
  if (Array.isArray(value)) return schema.items ? value.map((item, index) => child(index, item)) : value;
  if (typeof value !== "object" || value === null || !(schema.properties ?? schema.additionalProperties)) return value;
  const fields = new Map<string, unknown>();
  for (const [typed, item] of Object.entries(value)) {
    const key = respell(typed, Object.keys(schema.properties ?? {}));
    if (fields.has(key)) throw new HawserError("INVALID_OPTION", `${locate([...path, key])}${key} is there twice.`);
    fields.set(key, child(key, item));
  }
  return Object.fromEntries(fields);
}

/** Returns the position of the path's last key in the file. A missing key gets its nearest parent's position. */
function offsetOf(node: unknown, [key, ...rest]: KeyPath, parentOffset: number): number {
  const startOf = (child: unknown) => (yaml.isNode(child) && child.range?.[0]) || parentOffset;
  if (key === undefined) return parentOffset;
  if (yaml.isSeq(node) && typeof key === "number") return offsetOf(node.items[key], rest, startOf(node.items[key]));
  const pair = yaml.isMap(node) && node.items.findLast((item) => equalIgnoringCase(String(item.key), String(key)));
  return pair ? offsetOf(pair.value, rest, startOf(pair.key)) : parentOffset;
}
