// The rules between the keys of a pipeline's definition, which apply once each key is valid.
import type * as z from "zod";
import { hint } from "../../core/words.js";
import type { StepLimits } from "../types.js";
import { MAX_PLACEHOLDERS, placeholdersIn } from "./inputs.js";
import { type SANDBOX, wideningKeys } from "./sandbox.js";
import { limitsOf } from "./values.js";

export const MAX_STEPS = 10_000;
const LIMIT_KEYS = { memory: "memoryBytes", processes: "processes", cpu: "cpuMs" } as const;

/** The keys of a step, a group or a repair that these rules read. */
interface Stage {
  name?: string | undefined;
  env?: Record<string, string> | undefined;
  agent?: { prompt: string } | undefined;
  sandbox?: z.infer<typeof SANDBOX> | undefined;
  limits?: StepLimits | undefined;
  repair?: Stage | undefined;
  parallel?: Stage[] | undefined;
}

type Token = { env?: string | undefined } | undefined;

interface Whole extends Stage {
  repo: string;
  token?: Token;
  snapshots?: string | undefined;
  snapshotsToken?: Token;
  inputs?: Record<string, unknown> | undefined;
  steps: Stage[];
}

export function checkStage(stage: Record<string, unknown>, context: z.RefinementCtx): void {
  const keys = Object.keys(stage).filter((key) => stage[key] !== undefined);
  const kinds = keys.filter((key) => ["run", "agent", "parallel"].includes(key));
  if (kinds.length === 0) report(context, "needs run or agent");
  if (kinds.length > 1) report(context, `has both ${kinds.join(" and ")}. Keep only one of them`);
  if (!stage.parallel && !stage.name) report(context, "needs a name");
  if (!stage.parallel && stage.concurrency) report(context, "applies only to a parallel group", "concurrency");
  for (const key of stage.parallel ? keys : []) {
    if (!["name", "concurrency", ...kinds].includes(key)) report(context, "belongs on each step of the group", key);
  }
}

export function checkPipeline(pipeline: Whole, context: z.RefinementCtx): void {
  const { repo, token, snapshots, snapshotsToken, steps } = pipeline;
  const isHttp = (url = "") => /^https?:\/\/[^/]/i.test(url);
  if (token && !isHttp(repo)) report(context, "is for a repo URL that begins with https:// or http://", "token");
  if (snapshotsToken && !isHttp(snapshots)) {
    report(context, "is for a snapshots URL that begins with https:// or http://", "snapshotsToken");
  }
  checkInputUse(pipeline, pipeline, context, []);
  for (const name of [token?.env, snapshotsToken?.env]) {
    if (name && Object.hasOwn(pipeline.inputs ?? {}, name)) report(context, "holds a token", "inputs", name);
  }
  const names = new Set<string>();
  function visit(stage: Stage, ...path: PropertyKey[]): void {
    const { name, parallel = [] } = stage;
    checkNarrowing(stage, pipeline, context, path);
    checkInputUse(stage, pipeline, context, path);
    if (stage.repair) {
      checkNarrowing(stage.repair, pipeline, context, [...path, "repair"]);
      checkInputUse(stage.repair, pipeline, context, [...path, "repair"]);
    }
    if (name && names.has(name)) report(context, `"${name}" is also the name of an earlier step`, ...path, "name");
    if (name) names.add(name);
    for (const [index, step] of parallel.entries()) visit(step, ...path, "parallel", index);
  }
  for (const [index, stage] of steps.entries()) visit(stage, "steps", index);
  if (names.size > MAX_STEPS) report(context, `is over the limit of ${MAX_STEPS}`, "steps");
}

/** A pipeline without `inputs` has no placeholders, so its prompts may hold any text. */
function checkInputUse(part: Stage, { inputs }: Whole, context: z.RefinementCtx, path: PropertyKey[]) {
  if (!inputs) return;
  const names = Object.keys(inputs);
  for (const name of Object.keys(part.env ?? {}).filter((name) => names.includes(name))) {
    report(context, "is also an input. Remove it here, and give the input a default", ...path, "env", name);
  }
  const used = placeholdersIn(part.agent?.prompt ?? "");
  const where = [...path, "agent", "prompt"];
  if (used.length > MAX_PLACEHOLDERS) report(context, `has over ${MAX_PLACEHOLDERS} placeholders`, ...where);
  for (const name of new Set(used.filter((name) => !names.includes(name)))) {
    report(context, `uses the unknown input ${name}. ${hint(name, names)}`.replace(/\.$/, ""), ...where);
  }
}

function checkNarrowing(step: Stage, pipeline: Whole, context: z.RefinementCtx, path: PropertyKey[]) {
  for (const keys of step.sandbox && pipeline.sandbox ? wideningKeys(step.sandbox, pipeline.sandbox) : []) {
    const problem = "is more than the pipeline's sandbox allows. A step can only narrow that sandbox";
    report(context, problem, ...path, "sandbox", ...keys);
  }
  const [own, inherited] = [limitsOf(step.limits), limitsOf(pipeline.limits)];
  for (const key of Object.keys(LIMIT_KEYS) as (keyof StepLimits)[]) {
    if ((own?.[LIMIT_KEYS[key]] ?? 0) <= (inherited?.[LIMIT_KEYS[key]] ?? Infinity)) continue;
    report(context, `cannot raise the pipeline's limit of ${pipeline.limits?.[key]}`, ...path, "limits", key);
  }
}

export function report(context: z.RefinementCtx, message: string, ...path: PropertyKey[]): void {
  context.addIssue({ code: "custom", message, path });
}
