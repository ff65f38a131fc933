// The folder `released` has a run that hawser 0.1.0 stored, with snapshots of version 1. It was cancelled in a group.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pruneRuns, resumePipeline, runBranch, runPatch } from "../../src/entries/pipelines.js";
import { RunStore } from "../../src/pipelines/store.js";
import { git } from "../support/agents.js";
import { scratchFolder } from "../support/outside.js";

const stored = (name) => readFileSync(new URL(`released/${name}`, import.meta.url), "utf8");

function importInto(folder, name) {
  mkdirSync(folder, { recursive: true });
  git(folder, "init", "--bare", "--initial-branch=main");
  execFileSync("git", ["fast-import", "--quiet"], { cwd: folder, input: stored(name) });
}

/** `change` may edit the stored run and its tasks first. */
async function releasedRun(change = () => {}) {
  const [home, repo] = [process.env.HAWSER_HOME, scratchFolder()];
  const { run, parts } = JSON.parse(stored("records.json").replaceAll("/REPO", repo));
  const { "": plan, ...tasks } = parts;
  change(run, tasks);
  importInto(repo, "repo.fast-export");
  importInto(`${home}/pipelines/${run.runKey}/snapshots.git`, "snapshots.fast-export");
  const store = await RunStore.open(home);
  await store.change(await store.add(plan, null), run);
  for (const task of Object.values(tasks)) await store.putTask(run, task);
  return repo;
}

test("a run with snapshots of version 1 gives its changes, resumes and is pruned", { timeout: 90_000 }, async () => {
  const repo = await releasedRun();
  expect((await runPatch("old", { step: "early" })).toString().match(/^\+\w+/gm)).toEqual(["+fixed", "+new", "+early"]);
  await runBranch("old", "before");
  expect(git(repo, "diff", "--name-only", "main", "before")).toBe("a.txt\nadded");

  const { error, steps } = await resumePipeline("old");
  expect([error, steps.map(({ attempts }) => attempts.length)]).toEqual([null, [1, 1, 2, 1, 2]]);
  expect(steps.at(-1).attempts[1].output).toBe("fixed\nnew\nbuilt\nearly\nlate\nempty\nhollow\nall\nfirst\n");
  expect(await pruneRuns({ ids: ["old"] })).toEqual([{ id: "old", action: "pruned" }]);
});

test("such a run can be retried from the step of its group that failed", { timeout: 90_000 }, async () => {
  await releasedRun((run, { late }) => {
    run.state = "failed";
    late.error = { code: "COMMAND_FAILED", message: "The command exited with 1." };
  });
  expect((await resumePipeline("old")).status).toBe("failed");
  const { error, steps } = await resumePipeline("old", { retryFailed: true });
  expect([error, steps.map(({ attempts }) => attempts.length)]).toEqual([null, [1, 1, 2, 1, 2]]);
});
