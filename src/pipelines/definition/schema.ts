// The one description of a pipeline. The checks and the published JSON Schema both come from it.
import ms from "ms";
import { z } from "zod";
import { AGENT_NAMES, PERMISSIONS } from "../../agents/plan.js";
import { DEFAULT_USERNAME } from "../access.js";
import { DEFAULT_RETRY, RETRYABLE } from "../codes.js";

export const DEFAULTS = {
  ref: "HEAD",
  timeout: "1h",
  checkoutTimeout: "10m",
  installTimeout: "30m",
  workerTimeout: "10s",
  concurrency: 4,
} as const;
export const MAX_STEPS = 10_000;
const MAX_DURATION = "7d";
const DURATION = /^\d*\.?\d+ *[a-zA-Z]+$/;

export const millisecondsOf = (duration: string): number => ms(duration as ms.StringValue);

const text = z.string().regex(/^[^\0]*$/, "cannot hold a NUL character");
const filled = text.regex(/\S/, { error: "is empty", abort: true });
/** For editors, which read `1.10` and `true` as YAML's core schema does. */
const ANY_SCALAR = { type: ["string", "number", "boolean"] };
const word = filled.regex(/^[^-]/, "cannot begin with a dash");
const count = (least: number, most: number) => z.number().int().min(least).max(most);
const duration = z
  .string()
  .regex(DURATION, { error: "needs a unit after one number, as in 500ms, 30s or 90m", abort: true })
  .refine(
    (value) => millisecondsOf(value) > 0 && millisecondsOf(value) <= millisecondsOf(MAX_DURATION),
    `must be a duration above 0 and at most ${MAX_DURATION}, such as 30s or 10m`,
  );
const withDefault = (name: keyof typeof DEFAULTS, description: string) =>
  duration.optional().meta({ description, default: DEFAULTS[name] });

const name = text
  .regex(/^[^(\s\p{Cc}]([^\p{Cc}]*[^\s\p{Cc}])?$/u, "must be one line that does not begin with a bracket or a space")
  .max(100);
const variable = z.string().regex(/^[^=\0]+$/, "is not the name of a variable");
const env = z.record(variable, text.meta(ANY_SCALAR)).optional();
const output = filled.refine(
  (path) => !/^[/:]|(^|\/)(\.\.|\.git)(\/|$)/.test(path),
  "must be a path inside the workspace, from its top",
);
const address = word
  .refine(
    (url) => !/^https?:\/\/[^/]*@|^\w+:\/\/[^/]*:[^/]*@/i.test(url),
    "cannot hold credentials, which would be stored. Use token: { env: NAME }",
  )
  .refine((url) => !/^file:\/\/(?!(localhost)?\/)/.test(url), "must be written file:///PATH, or as a path");
const token = z
  .strictObject({
    env: variable.optional().describe("The variable that holds the token, where the step runs."),
    command: filled.optional().describe("A bash script that prints a fresh token."),
    username: filled.optional().meta({ default: DEFAULT_USERNAME }),
  })
  .meta({ oneOf: [{ required: ["env"] }, { required: ["command"] }] })
  .optional();

const retries = {
  retries: count(0, 100).optional().meta({ default: DEFAULT_RETRY.retries }),
  retryOn: z.array(z.enum(RETRYABLE)).optional().meta({ default: DEFAULT_RETRY.retryOn }),
  backoff: duration.optional().meta({ default: ms(DEFAULT_RETRY.backoffMs) }),
};

const agent = z.strictObject({
  with: z.enum(AGENT_NAMES),
  prompt: z.string().regex(/\S/, "is empty"),
  bin: word.optional(),
  model: word.optional(),
  permissions: z.enum(PERMISSIONS).optional(),
  allowedTools: z.array(word).optional(),
  disallowedTools: z.array(word).optional(),
  maxTurns: count(1, 1_000_000).optional(),
  maxBudgetUsd: z.number().positive().optional(),
  args: z.array(text).optional(),
  idleTimeout: duration.optional(),
});

const stepFields = {
  name: name.meta(ANY_SCALAR).optional(),
  run: filled.meta(ANY_SCALAR).optional().describe("A bash script."),
  agent: agent.optional().describe("A coding agent, which works in the workspace."),
  outputs: z.array(output).optional().describe("Ignored files and folders that later steps need."),
  timeout: duration.optional(),
  env,
  ...retries,
};
const kinds = [{ required: ["name", "run"] }, { required: ["name", "agent"] }];

// Not a union, whose errors could not say which key is at fault. check.ts has the rules between keys.
const stage = z
  .strictObject({
    ...stepFields,
    parallel: z
      .array(z.strictObject(stepFields).meta({ oneOf: kinds }))
      .min(1)
      .optional()
      .describe("Steps that each get a workspace of their own."),
    concurrency: count(1, 1000).optional().meta({ default: DEFAULTS.concurrency }),
  })
  .meta({ oneOf: [...kinds, { required: ["parallel"] }] });

export const PIPELINE = z
  .strictObject({
    $schema: z.string().optional(),
    repo: address.describe("A path, relative to this file, or a git URL."),
    ref: word
      .meta(ANY_SCALAR)
      .optional()
      .meta({ description: "Pinned to a commit when the run starts.", default: DEFAULTS.ref }),
    depth: count(1, 1_000_000).optional().describe("How many commits of history to fetch. Default: all."),
    token,
    install: filled.meta(ANY_SCALAR).optional().describe("A bash script that runs in each new workspace."),
    env,
    snapshots: address.optional().describe("A git repository for snapshots. Default: one in the state folder."),
    snapshotsToken: token,
    timeout: withDefault("timeout", "For each step that has none of its own."),
    checkoutTimeout: withDefault("checkoutTimeout", "For each checkout, and for each transfer of a snapshot."),
    installTimeout: withDefault("installTimeout", "For each install."),
    workerTimeout: withDefault("workerTimeout", "On Temporal: the silence after which a worker counts as lost."),
    ...retries,
    steps: z.array(stage).min(1).max(MAX_STEPS),
  })
  .meta({ title: "A hawser pipeline" });

export type Checked = z.infer<typeof PIPELINE>;
export type CheckedStage = Checked["steps"][number];

export interface JsonSchema {
  type?: string | string[];
  properties?: Record<string, JsonSchema>;
  items?: JsonSchema;
  additionalProperties?: JsonSchema | boolean;
  enum?: string[];
}

export function jsonSchema(): JsonSchema {
  return z.toJSONSchema(PIPELINE, { target: "draft-7" }) as JsonSchema;
}

/** The part of a schema for one key or index. */
export function schemaAt(schema: JsonSchema | undefined, key: PropertyKey): JsonSchema | undefined {
  if (typeof key === "number") return schema?.items;
  return schema?.properties && Object.hasOwn(schema.properties, key) ? schema.properties[String(key)] : undefined;
}
