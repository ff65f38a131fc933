// The rules for a pipeline's definition. The published JSON Schema is generated from this file by `npm run schema`.

import ms from "ms";
import * as z from "zod";
import { ADAPTERS, AGENT_NAMES, PERMISSIONS } from "../../agents/plan.js";
import { messageOf } from "../../core/errors.js";
import { DEFAULT_USERNAME } from "../access.js";
import { DEFAULT_RETRY, FAILURE_CODES } from "../codes.js";
import { INPUT_NAME, isReservedName } from "./inputs.js";
import { checkPipeline, checkStage, MAX_STEPS, report } from "./rules.js";
import { SANDBOX } from "./sandbox.js";
import {
  ANY_SCALAR,
  address,
  count,
  duration,
  env,
  name,
  nonBlank,
  output,
  size,
  text,
  variable,
  word,
} from "./values.js";

export const DEFAULTS = {
  ref: "HEAD",
  timeout: "1h",
  checkoutTimeout: "10m",
  installTimeout: "30m",
  workerTimeout: "10s",
  concurrency: 4,
  rounds: 1,
  repairPrompt: "Find the cause of this failure and fix it. Do not weaken or remove the check that failed.",
  retries: DEFAULT_RETRY.retries,
  retryOn: DEFAULT_RETRY.retryOn,
  backoff: ms(DEFAULT_RETRY.backoffMs),
  username: DEFAULT_USERNAME,
};
const MAX_ROUNDS = 20;
/** The rules between keys wait until each key is valid, so that one typo is not reported twice. */
const IF_VALID = { when: ({ issues }: z.core.ParsePayload) => issues.length === 0 };

/** The default is only shown in editors. `planRun` fills it in, because a step inherits from its pipeline. */
function optional<T extends z.ZodType>(schema: T, description: string, defaultValue?: unknown) {
  return schema.optional().meta(defaultValue === undefined ? { description } : { description, default: defaultValue });
}

const token = z
  .strictObject({
    env: optional(variable, "The environment variable that holds the token, on the machine that runs the step."),
    command: optional(nonBlank, "A bash script that prints a fresh token."),
    username: optional(nonBlank, "The user name that is sent with the token.", DEFAULTS.username),
  })
  .refine(({ env, command }) => !env !== !command, { ...IF_VALID, error: "needs exactly one of env and command" })
  .meta({ oneOf: [{ required: ["env"] }, { required: ["command"] }] });

const retryFields = {
  retries: optional(count(0, 100), "How many times a failure with a code in retryOn is retried.", DEFAULTS.retries),
  retryOn: optional(z.array(z.enum(FAILURE_CODES)), "The failure codes that are retried.", DEFAULTS.retryOn),
  backoff: optional(duration, "The wait before the first retry. It doubles with each retry.", DEFAULTS.backoff),
};

const limits = z.strictObject({
  memory: optional(size, "The most memory that the processes may have resident, such as 2GiB."),
  processes: optional(count(1, 4_000_000), "The most processes that may be alive at once."),
  cpu: optional(duration, "The most user and system CPU time, such as 10m."),
});

const agent = z
  .strictObject({
    with: z.enum(AGENT_NAMES).describe("The agent to run."),
    prompt: z.string().regex(/\S/, "is empty").describe("The task for the agent."),
    bin: optional(
      word,
      "The path or name of the agent's CLI. Default: the agent's name, looked up on PATH. acp and command need it.",
    ),
    model: optional(word, "The model to use. Default: the CLI's own choice."),
    permissions: optional(z.enum(PERMISSIONS), "What the agent may do. Default: edit."),
    allowedTools: optional(z.array(word), "Rules for the tools that the agent may use. Claude Code and acp only."),
    disallowedTools: optional(
      z.array(word),
      "Rules for the tools that the agent may not use. Claude Code and acp only.",
    ),
    maxTurns: optional(count(1, 1_000_000), "The most turns that the agent may take. Claude Code only."),
    maxBudgetUsd: optional(z.number().positive(), "The most that the agent may spend, in dollars. Claude Code only."),
    args: optional(z.array(text), "More arguments for the agent's CLI."),
    idleTimeout: optional(duration, "How long the agent may be silent before it is stopped. Default: 15m."),
  })
  .superRefine((agent, context) => {
    if (ADAPTERS[agent.with].isAnyProgram && !agent.bin) report(context, "needs bin, the program to run");
    for (const option of ADAPTERS[agent.with].unsupportedOptions) {
      if (Reflect.get(agent, option)) report(context, `is not supported by ${agent.with}. Remove it`, option);
    }
    try {
      // The adapter refuses bad rules and placeholders. Otherwise they would show only when the step's turn came.
      if (ADAPTERS[agent.with].isAnyProgram) ADAPTERS[agent.with].args({ ...agent, permissions: "edit" }, false);
    } catch (error) {
      report(context, `cannot be run. ${messageOf(error).replace(/\.$/, "")}`);
    }
  }, IF_VALID);

const inputName = z
  .string()
  .regex(INPUT_NAME, { error: "must have up to 100 letters, digits and _, and cannot begin with a digit", abort: true })
  .refine((name) => !isReservedName(name), "is a variable that controls bash or other programs. Choose another name");
/** In YAML, a name with nothing after its colon stands for `{}`. */
const input = z
  .preprocess(
    (value) => (value === "" || value === null ? {} : value),
    z.strictObject({
      default: optional(
        text.meta(ANY_SCALAR),
        "The value if the run is given none. Without it, the input is required.",
      ),
      description: optional(text, "What the input is for. It is shown when the input is missing."),
    }),
  )
  .meta({ type: ["object", "null"] });

/** A word stands for `{ with: WORD }`, and the prompt has a default. */
const repairAgent = z
  .preprocess((value) => {
    const given = typeof value === "string" ? { with: value.toLowerCase() } : value;
    if (typeof given !== "object" || given === null || Array.isArray(given)) return given;
    return { ...given, prompt: Reflect.get(given, "prompt") ?? DEFAULTS.repairPrompt };
  }, agent)
  .meta({ type: ["string", "object"], required: ["with"] });
const repair = z
  .strictObject({
    agent: optional(repairAgent, "The agent that repairs. The failed command and its output follow its prompt."),
    run: optional(nonBlank.meta(ANY_SCALAR), "The bash script that repairs. It gets the failure in variables."),
    rounds: optional(count(1, MAX_ROUNDS), "The most times that the step is repaired and run again.", DEFAULTS.rounds),
    timeout: optional(duration, "The time limit of each repair. Default: the pipeline's timeout."),
    sandbox: optional(SANDBOX, "The repair's sandbox. It cannot widen the pipeline's. Default: the step's."),
    limits: optional(limits, "The repair's limits. They cannot raise the pipeline's. Default: the step's."),
  })
  .refine(({ agent, run }) => !agent !== !run, { ...IF_VALID, error: "needs exactly one of agent and run" })
  .meta({ oneOf: [{ required: ["agent"] }, { required: ["run"] }] });

const stepFields = {
  name: optional(name.meta(ANY_SCALAR), "The name of the step or group. It must be unique in the pipeline."),
  run: optional(nonBlank.meta(ANY_SCALAR), "The bash script to run in the workspace."),
  agent: optional(agent, "The coding agent to run in the workspace."),
  cwd: optional(output.meta(ANY_SCALAR), "The folder to run in, relative to the top of the workspace."),
  repair: optional(repair, "The agent or script that gets this step's failure. The step then runs again."),
  always: optional(z.boolean(), "Runs the step even after an earlier step failed, but not after a cancel.", false),
  continueOnError: optional(z.boolean(), "Lets the run continue, and pass, even if this step fails.", false),
  outputs: optional(z.array(output), "The ignored files, folders or globs that later steps need."),
  timeout: optional(duration, "The time limit of each attempt. Default: the pipeline's timeout."),
  env: optional(env, "Environment variables for this step. They add to the pipeline's env."),
  sandbox: optional(SANDBOX, "workspace, read-only or a map. It can narrow the pipeline's sandbox, but not widen it."),
  limits: optional(limits, "Limits for this step. They add to the pipeline's limits, and cannot raise them."),
  ...retryFields,
};
const STEP_KINDS = [{ required: ["name", "run"] }, { required: ["name", "agent"] }];
const step = z.strictObject(stepFields).superRefine(checkStage, IF_VALID).meta({ oneOf: STEP_KINDS });

/** A stage is a step or a group. It is not a union, because a union's errors cannot say which key is wrong. */
const stage = z
  .strictObject({
    ...stepFields,
    parallel: optional(z.array(step).min(1), "Steps that run in parallel, each in a workspace of its own."),
    concurrency: optional(count(1, 1000), "How many of the group's steps run at once.", DEFAULTS.concurrency),
  })
  .superRefine(checkStage, IF_VALID)
  .meta({ oneOf: [...STEP_KINDS, { required: ["parallel"] }] });

const pipeline = z.strictObject({
  $schema: optional(z.string(), "The location of this schema, for editors. hawser ignores it."),
  repo: address.describe("The repository to check out: a git URL, or a path relative to this file."),
  ref: optional(word.meta(ANY_SCALAR), "The branch, tag or commit. It is pinned when the run starts.", DEFAULTS.ref),
  depth: optional(count(1, 1_000_000), "How many commits of history to fetch. Default: all."),
  token: optional(token, "Where the token for fetching repo comes from. The install and the steps never see it."),
  install: optional(nonBlank.meta(ANY_SCALAR), "A bash script that runs in each new workspace, such as npm ci."),
  env: optional(env, "Environment variables for the install and all steps. They are stored, so put no secret here."),
  inputs: optional(z.record(inputName, input), "Values that each run is given. Scripts get them as variables."),
  snapshots: optional(address, "The git repository that stores the snapshots. Default: one in the state folder."),
  snapshotsToken: optional(token, "The token for snapshots. Default: token, if both URLs have the same origin."),
  timeout: optional(duration, "The time limit of each step that sets no timeout of its own.", DEFAULTS.timeout),
  checkoutTimeout: optional(duration, "The time limit of a checkout or snapshot transfer.", DEFAULTS.checkoutTimeout),
  installTimeout: optional(duration, "The time limit of each install.", DEFAULTS.installTimeout),
  workerTimeout: optional(duration, "A Temporal worker that is silent this long is lost.", DEFAULTS.workerTimeout),
  sandbox: optional(SANDBOX, "The sandbox of the install and of every step: workspace, read-only or a map."),
  limits: optional(limits, "The limits of each install and of each step."),
  ...retryFields,
  steps: z.array(stage).min(1).max(MAX_STEPS).describe("The steps and parallel groups, in the order that they run."),
});

export const PIPELINE = pipeline.superRefine(checkPipeline, IF_VALID).meta({ title: "A hawser pipeline" });
export type ValidPipeline = z.infer<typeof pipeline>;
export type ValidStage = z.infer<typeof stage>;

export function jsonSchema(): z.core.JSONSchema.JSONSchema {
  return z.toJSONSchema(PIPELINE, { target: "draft-7" });
}
