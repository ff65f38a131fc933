// Attempts and pipelines. The lane has written the stand-in agent.
import { checkScript, pipelineSteps, repairSteps } from "../scripts.js";
import { LAST_RESORT_MS, limits } from "./limits.js";

const agentOptions = (work, tools) => ({
  with: "claude",
  bin: `${work.folder}/agent`,
  repo: work.repo,
  prompt: "work",
  ...limits(work, tools),
  onEvent: ({ type, text }) => (type === "message" ? tools.observe(`${text}\n`) : undefined),
});

/** The attempt starts one commit behind the branch, so the landing has to merge. */
export async function land({ runAttempt, landAttempt }, work, tools) {
  const id = work.resumes ?? (await runAttempt({ ...agentOptions(work, tools), ref: "HEAD~" })).id;
  await tools.show("midway", { attempt: id });
  tools.endLater();
  const check = !work.resumes && checkScript(work, work.folder);
  const landing = await landAttempt(id, { check, checkTimeoutMs: LAST_RESORT_MS, signal: tools.signal });
  await tools.settle({ cause: landing.status, landing });
}

export const repair = pipeline;

export async function attempt({ runAttempt }, work, tools) {
  tools.endLater();
  const attempt = await runAttempt(agentOptions(work, tools));
  await tools.settle({ cause: attempt.answer, attempt, warnings: attempt.warnings.map(({ code }) => code) });
}

export async function pipeline({ runPipeline, resumePipeline }, work, tools) {
  const steps = (work.name === "repair" ? repairSteps : pipelineSteps)(work, work.folder, work.precious);
  const options = {
    signal: tools.signal,
    onEvent({ step }) {
      if (step?.status === "passed") tools.say("passed", { step: step.name });
      return tools.observe("");
    },
  };
  tools.endLater();
  const {
    status,
    error,
    steps: ran,
  } = await (work.resumes
    ? resumePipeline("run", options)
    : runPipeline(
        { repo: work.repo, backoff: "20ms", timeout: `${LAST_RESORT_MS}ms`, steps },
        { ...options, id: "run" },
      ));
  const told = ran.map(({ name, status, repairs }) => [name, status, repairs?.length ?? 0].join(" "));
  await tools.settle({ cause: status, code: error?.code, message: error?.message, steps: told });
}
