import { HawserError } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { checkedLimits } from "../../exec/limits.js";
import { strictestSandbox } from "../../git/sandbox/strictest.js";
import { DEFAULT_RETRY, type RetryPolicy, statusOf } from "../codes.js";
import type { PlannedGroup, PlannedRepair, PlannedStep, RunPlan } from "../model.js";
import type { Pipeline, Retries } from "../types.js";
import { checkDefinition } from "./check.js";
import { readPipeline } from "./file.js";
import { inputValues, withInputs } from "./inputs.js";
import { DEFAULTS, type ValidPipeline, type ValidStage } from "./schema.js";
import { limitsOf, millisecondsOf } from "./values.js";

/** A run's id becomes part of a folder's name and of a git ref. */
const RUN_ID = /^(?!.*\.\.)[A-Za-z0-9][\w.-]{0,63}$/;

/** Checks a definition, or the file at a path. */
export async function readDefinition(definition: Pipeline | string): Promise<ValidPipeline> {
  return typeof definition === "string" ? await readPipeline(definition) : checkDefinition(definition);
}

/** Checks a definition, or the file at a path, and fills in the defaults and the `given` inputs. */
export async function planRun(definition: Pipeline | string, id = newJobId(), given?: object): Promise<RunPlan> {
  if (typeof id !== "string" || !RUN_ID.test(id)) {
    const message = `A run's id must begin with a letter or a digit. It may have up to 64 letters, digits, "-", "_" and single dots.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  const pipeline = await readDefinition(definition);
  const values = inputValues(pipeline.inputs, given);
  const inputs = pipeline.inputs && values;
  const { repo, ref = DEFAULTS.ref, depth, token, snapshots, snapshotsToken, install, env = {} } = pipeline;
  const source = { runKey: `${id}-${newJobId()}`, repo, ref, depth, token, snapshots, snapshotsToken, install, env };
  const checkoutTimeoutMs = millisecondsOf(pipeline.checkoutTimeout ?? DEFAULTS.checkoutTimeout);
  const installTimeoutMs = millisecondsOf(pipeline.installTimeout ?? DEFAULTS.installTimeout);
  const retry = retryPolicy(pipeline, DEFAULT_RETRY);
  const { sandbox } = pipeline;
  const limits = limitsOf(pipeline.limits);
  const steps = pipeline.steps.flatMap((stage): ValidStage[] => stage.parallel ?? [stage]);
  const repairs = steps.flatMap((step) => step.repair ?? []);
  const ownSandboxes = [...steps, ...repairs].map((step) => step.sandbox && { level: sandbox?.level, ...step.sandbox });
  const gitSandbox = strictestSandbox([sandbox, ...ownSandboxes]);
  const isConfined = gitSandbox !== undefined || [pipeline, ...steps].some((one) => limitsOf(one.limits));
  const needsVersion3 = inputs || steps.some((step) => step.repair || step.always || step.continueOnError || step.cwd);
  const releasedVersion = isConfined ? 2 : 1;

  function workOf({ run = "", agent }: Pick<ValidStage, "run" | "agent">): PlannedStep["work"] {
    return agent ? { agent: agentOptions({ ...agent, prompt: withInputs(agent.prompt, inputs) }) } : { run };
  }
  function planRepair(step: ValidStage, repair: NonNullable<ValidStage["repair"]>): PlannedRepair {
    // A repair that fails has used its round. If it were retried, it would run more often than `rounds` says.
    const retryOn = retry.retryOn.filter((code) => statusOf(code) !== "failed");
    return {
      work: workOf(repair),
      timeoutMs: millisecondsOf(repair.timeout ?? pipeline.timeout ?? DEFAULTS.timeout),
      retry: { ...retry, retryOn },
      sandbox: repair.sandbox ?? step.sandbox,
      limits: checkedLimits(limitsOf({ ...step.limits, ...repair.limits }), limits),
      rounds: repair.rounds ?? DEFAULTS.rounds,
      spent: 0,
    };
  }
  function planStep(step: ValidStage): PlannedStep {
    const { name = "", env = {}, outputs = [], timeout = pipeline.timeout ?? DEFAULTS.timeout } = step;
    const { cwd, always, continueOnError } = step;
    const confinement = { sandbox: step.sandbox, limits: checkedLimits(limitsOf(step.limits), limits) };
    const flow = { cwd, always, continueOnError, repair: step.repair && planRepair(step, step.repair) };
    const timeoutMs = millisecondsOf(timeout);
    return {
      name,
      work: workOf(step),
      env,
      outputs,
      timeoutMs,
      retry: retryPolicy(step, retry),
      ...confinement,
      ...flow,
    };
  }
  function planStage(stage: ValidStage): PlannedStep | PlannedGroup {
    const { name, parallel, concurrency = DEFAULTS.concurrency } = stage;
    if (!parallel) return planStep(stage);
    return { name: name ?? parallel[0]?.name ?? "", steps: parallel.map(planStep), concurrency };
  }
  return {
    version: needsVersion3 ? 3 : releasedVersion,
    id,
    createdAt: new Date().toISOString(),
    retry,
    workerTimeoutMs: millisecondsOf(pipeline.workerTimeout ?? DEFAULTS.workerTimeout),
    source: { ...source, checkoutTimeoutMs, installTimeoutMs, sandbox, limits, gitSandbox, inputs },
    stages: pipeline.steps.map(planStage),
  };
}

function agentOptions({ idleTimeout, ...options }: NonNullable<ValidStage["agent"]>) {
  return { ...options, idleTimeoutMs: idleTimeout ? millisecondsOf(idleTimeout) : undefined };
}

function retryPolicy({ retries, retryOn, backoff }: Retries, inherited: RetryPolicy): RetryPolicy {
  return {
    retries: retries ?? inherited.retries,
    retryOn: retryOn ?? inherited.retryOn,
    backoffMs: backoff ? millisecondsOf(backoff) : inherited.backoffMs,
  };
}
