// Reads a model's arguments. Strict modes send `null` for "not given", and some clients send every value as a string.

import type * as z from "zod";
import { JsonMeter } from "../core/json-limits.js";
import { hint } from "../core/words.js";
import { parseMarkingRounded } from "./exact-json.js";
import { checkSizes } from "./input-limits.js";
import { fullSchemaOf, type SchemaNode } from "./json-schema.js";
import { invalidInput } from "./parameters.js";
import { oneLine } from "./phrases.js";

const MAX_PROBLEMS_NAMED = 5;
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

/** Returns the arguments that fit the schema, or throws `INVALID_OPTION` with what is wrong. */
export function parseInput<Input extends z.ZodObject>(schema: Input, sent: unknown): z.infer<Input> {
  const input = repaired(sent, fullSchemaOf(schema)) ?? {};
  if (typeof input === "object") checkSizes(input as Record<string, unknown>);
  const parsed = schema.safeParse(input, { reportInput: true });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, MAX_PROBLEMS_NAMED)
    .flatMap((issue) => describeIssue(issue, Object.keys(schema.shape)));
  throw invalidInput(problems.slice(0, MAX_PROBLEMS_NAMED).join(" "));
}

/** Converts a value towards the type that its schema asks for. A value that cannot be converted stays as it is. */
export function repaired(sent: unknown, node: SchemaNode): unknown {
  const choices = node.anyOf ?? [node];
  const value = typeof sent === "string" ? fromText(sent, choices) : sent;
  if (Array.isArray(value)) {
    const items = choices.find(({ type }) => type === "array")?.items;
    return items ? value.map((item) => repaired(item, items)) : value;
  }
  const properties = choices.find(({ type }) => type === "object")?.properties;
  if (!properties || typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([name, field]) => [
    name,
    Object.hasOwn(properties, name) ? repaired(field, properties[name] ?? {}) : field,
  ]);
  return Object.fromEntries(entries.filter(([, field]) => field != null));
}

function fromText(sent: string, choices: SchemaNode[]): unknown {
  const types = choices.flatMap(({ type = "string" }) => type);
  if (types.includes("string")) return sent;
  const text = sent.trim();
  if (text === "" || text === "null") return null;
  if (types.includes("boolean") && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  if ((types.includes("number") || types.includes("integer")) && NUMBER.test(text)) return Number(text);
  if (!/^[[{]/.test(text)) return sent;
  const meter = new JsonMeter();
  meter.push(text);
  if (meter.excess) throw invalidInput(`An argument ${meter.excess}. Pass large data in a file.`);
  try {
    return parseMarkingRounded(text);
  } catch {
    return sent;
  }
}

function describeIssue(issue: z.core.$ZodIssue, known: string[]): string[] {
  const name = issue.path.join(".");
  if (issue.code === "unrecognized_keys") {
    return issue.keys.slice(0, MAX_PROBLEMS_NAMED).map((key) => {
      if (name) return `${name} has no field ${oneLine(key)}.`;
      return `Unknown parameter ${oneLine(key)}. ${hint(key, known)}`;
    });
  }
  if (!name) return ["The arguments must be a JSON object."];
  return [issue.input === undefined ? `${name} is required.` : `${name}: ${issue.message}.`];
}
