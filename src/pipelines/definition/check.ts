// Checks a definition against the schema, and explains each problem in the words of a pipeline file.
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { z } from "zod";
import { HawserError } from "../../core/errors.js";
import { hint } from "../../core/words.js";
import { jsonSchema, PIPELINE, type ValidPipeline, type ValidStage } from "./schema.js";

const MAX_PROBLEMS_SHOWN = 20;
const TYPE_NAMES: Record<string, string> = {
  string: "text. In YAML, put it in quotes if it begins with a bracket or holds a colon and a space",
  array: "a list",
  object: "a map of keys and values",
  record: "a map of names and values",
  boolean: "true or false",
  number: "a number",
  int: "a whole number",
};
/** The words that other CI tools use for each of these keys. */
const SYNONYMS: Record<string, string[]> = {
  run: ["command", "cmd", "script"],
  steps: ["jobs"],
  ref: ["branch", "commit"],
  repo: ["url"],
  retries: ["retry"],
  env: ["environment"],
  outputs: ["artifacts"],
  install: ["setup"],
  cwd: ["working-directory", "workdir", "dir"],
  continueOnError: ["continue-on-error", "allow_failure"],
  inputs: ["parameters", "params"],
  memory: ["memorybytes"],
  cpu: ["cpums"],
};

export type KeyPath = readonly PropertyKey[];
/** Returns the prefix for a message about a key, which names the file and the line. */
export type Locate = (path: KeyPath) => string;
export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Throws one error that lists all of the problems. The result's paths are absolute, and are resolved from `folder`. */
export function checkDefinition(definition: unknown, folder = ".", locate: Locate = () => ""): ValidPipeline {
  // zod leaves this one key out of a map without a word.
  if (Object.hasOwn(Object(Object(definition).inputs), "__proto__")) {
    throw new HawserError("INVALID_OPTION", `${locate(["inputs", "__proto__"])}An input cannot be named __proto__.`);
  }
  const { data, error } = PIPELINE.safeParse(definition, { reportInput: true });
  if (data) return makePathsAbsolute(data, folder);
  const root = jsonSchema();
  // Locating a key reads its whole map, so only the problems that are shown are put into words.
  const line = (path: KeyPath, problem: () => string) => () => `${locate(path)}${nameOf(path)} ${problem()}`;
  const problems = error.issues.flatMap((issue) => {
    const schema = issue.path.reduce(schemaAt, root);
    if (issue.code === "unrecognized_keys") {
      const known = Object.keys(schema.properties ?? {});
      return issue.keys.map((key) => line([...issue.path, key], () => `is unknown. ${suggest(key, known)}`));
    }
    // For an empty text in place of a list, zod reports both the wrong type and the short length.
    const isRepeat = issue.code === "too_small" && issue.input === "" && !schema.type?.includes("string");
    return isRepeat ? [] : line(issue.path, () => explain(issue));
  });
  const hidden = problems.splice(MAX_PROBLEMS_SHOWN);
  const lines = problems.map((describe) => describe());
  if (hidden.length > 0) lines.push(`and ${hidden.length} more`);
  throw new HawserError("INVALID_OPTION", lines.join("\n"));
}

/** Returns the part of a JSON Schema for one key or index. The part is empty for an unknown key. */
export function schemaAt(schema: JsonSchema, key: PropertyKey): JsonSchema {
  const { items = {}, properties = {}, additionalProperties } = schema;
  if (typeof key === "number") return items as JsonSchema;
  if (typeof additionalProperties === "object") return additionalProperties;
  return Object.hasOwn(properties, key) ? (properties[String(key)] as JsonSchema) : {};
}

function nameOf(path: KeyPath): string {
  const parts = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`));
  return parts.join("").slice(1) || "The pipeline";
}

function suggest(typed: string, known: string[]): string {
  const synonym = known.find((key) => SYNONYMS[key]?.includes(typed.toLowerCase()));
  return hint(synonym ?? typed, known);
}

function explain(issue: z.core.$ZodIssue): string {
  const { input } = issue;
  switch (issue.code) {
    case "invalid_value":
      if (typeof input !== "string") return `must be one of: ${issue.values.join(", ")}.`;
      return `cannot be "${input}". ${hint(input, issue.values.map(String))}`;
    case "invalid_type":
      if (input === undefined) return "is missing.";
      return input === "" ? "is empty." : `must be ${TYPE_NAMES[issue.expected]}.`;
    case "too_small":
      if (issue.origin === "array") return "is empty.";
      return `must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}.`;
    case "too_big":
      return `is over the limit of ${issue.maximum}.`;
    case "invalid_key":
      return `${issue.issues[0]?.message}.`;
    default:
      return issue.message.endsWith("?") ? issue.message : `${issue.message}.`;
  }
}

/** A run may continue in another folder or process, so no path may depend on where the run was started. */
function makePathsAbsolute(pipeline: ValidPipeline, folder: string): ValidPipeline {
  const absolute = (path: string) => resolve(folder, path.replace(/^~(?=\/|$)/, homedir));
  // Git takes an address for a URL if it has a colon before its first slash.
  const absoluteUnlessUrl = (address: string) => (/^[^/]*:/.test(address) ? address : absolute(address));
  pipeline.repo = absoluteUnlessUrl(pipeline.repo);
  if (pipeline.snapshots) pipeline.snapshots = absoluteUnlessUrl(pipeline.snapshots);
  const steps = pipeline.steps.flatMap((stage): ValidStage[] => stage.parallel ?? [stage]);
  for (const agent of steps.flatMap((step) => [step.agent, step.repair?.agent])) {
    if (agent?.bin?.includes("/")) agent.bin = absolute(agent.bin);
  }
  return pipeline;
}
