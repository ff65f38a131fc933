// A worker resumes a run by replaying its history, so today's workflow must accept the histories of released versions.
import { readFileSync } from "node:fs";
import { Worker } from "@temporalio/worker";
import { expect, test } from "vitest";
import { quietSdk } from "../../src/pipelines/temporal/worker.js";
import { ROOT } from "../support/programs.js";

/** `passed` has a retry and a group with a merge. `cut-off` lost its worker during the step after a group. */
const RUNS = ["passed", "failed", "cancelled", "cut-off"];
const stored = (id) => readFileSync(`${ROOT}test/pipelines/released/${id}.history.json`, "utf8");

test("the histories that a released version wrote replay on today's workflow", { timeout: 60_000 }, async () => {
  quietSdk();
  // The last history is a control. It shows that the replay notices a workflow which schedules another activity.
  const texts = [...RUNS.map(stored), stored("passed").replaceAll("hawserRelease1", "hawserRelease0")];
  const histories = texts.map((text, at) => ({ workflowId: RUNS[at] ?? "control", history: JSON.parse(text) }));
  const errors = {};
  const options = { workflowsPath: `${ROOT}dist/lib/workflow.js` };
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories)) {
    errors[workflowId] = error ? `${error.name}: ${error.message}` : null;
  }
  expect(errors).toEqual({
    ...Object.fromEntries(RUNS.map((id) => [id, null])),
    control: expect.stringMatching(/^DeterminismViolationError/),
  });
});
