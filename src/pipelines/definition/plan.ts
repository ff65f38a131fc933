import { HawserError } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { DEFAULT_RETRY, type RetryPolicy } from "../codes.js";
import type { PlannedStep, RunPlan } from "../model.js";
import type { Pipeline, Retries } from "../types.js";
import { check } from "./check.js";
import { readPipeline } from "./file.js";
import { withAbsolutePaths } from "./paths.js";
import { type Checked, type CheckedStage, DEFAULTS, millisecondsOf } from "./schema.js";

/** It becomes a part of a folder's name and of a ref's. */
const RUN_ID = /^(?!.*\.\.)[A-Za-z0-9][\w.-]{0,63}$/;

/** From a definition, or the path of a file with one. */
export async function planRun(definition: Pipeline | string, id = newJobId()): Promise<RunPlan> {
  if (typeof id !== "string" || !RUN_ID.test(id)) {
    const message = "A run's id has at most 64 letters, digits, and -, _ or . after the first.";
    throw new HawserError("INVALID_OPTION", message);
  }
  const pipeline =
    typeof definition === "string"
      ? await readPipeline(definition)
      : withAbsolutePaths(check(definition), process.cwd());
  const { repo, ref = DEFAULTS.ref, depth, token, snapshots, snapshotsToken, install, env = {} } = pipeline;
  const budget = (name: "checkoutTimeout" | "installTimeout" | "workerTimeout") =>
    millisecondsOf(pipeline[name] ?? DEFAULTS[name]);
  const retry = policy(pipeline, DEFAULT_RETRY);
  const step = (one: CheckedStage) => plannedStep(one, pipeline, retry);
  return {
    ...{ version: 1, id, createdAt: new Date().toISOString(), retry, workerTimeoutMs: budget("workerTimeout") },
    source: {
      ...{ runKey: `${id}-${newJobId()}`, repo, ref, depth, token, snapshots, snapshotsToken, install, env },
      ...{ checkoutTimeoutMs: budget("checkoutTimeout"), installTimeoutMs: budget("installTimeout") },
    },
    stages: pipeline.steps.map((stage) => {
      const { parallel, concurrency = DEFAULTS.concurrency } = stage;
      return parallel
        ? { name: `${stage.name ?? parallel[0]?.name}`, steps: parallel.map(step), concurrency }
        : step(stage);
    }),
  };
}

function plannedStep(stage: CheckedStage, pipeline: Checked, retry: RetryPolicy): PlannedStep {
  const { name = "", run = "", agent, env = {}, outputs = [], timeout = pipeline.timeout ?? DEFAULTS.timeout } = stage;
  const work = agent ? { agent: agentOptions(agent) } : { run };
  return { name, work, env, outputs, timeoutMs: millisecondsOf(timeout), retry: policy(stage, retry) };
}

function agentOptions({ idleTimeout, ...options }: NonNullable<CheckedStage["agent"]>) {
  return { ...options, idleTimeoutMs: idleTimeout ? millisecondsOf(idleTimeout) : undefined };
}

function policy({ retries, retryOn, backoff }: Retries, inherited: RetryPolicy): RetryPolicy {
  return {
    retries: retries ?? inherited.retries,
    retryOn: retryOn ?? inherited.retryOn,
    backoffMs: backoff ? millisecondsOf(backoff) : inherited.backoffMs,
  };
}
