// Runs the pipelines and the fleet in examples/, as their comments say, with stand-ins for Claude Code and npm.
import { readFileSync, symlinkSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { doing, newRepository, standIn } from "../support/agents.js";
import { hawserJson } from "../support/jobs.js";
import { scratchFolder } from "../support/outside.js";
import { ROOT } from "../support/programs.js";

const SLOW = { timeout: 60_000 };

/** Returns a project that has the example in it. `npm run NAME` runs the file `NAME.sh`. */
function projectWith(example, files, agentScript) {
  const folder = scratchFolder();
  symlinkSync(doing(agentScript), `${folder}/claude`);
  symlinkSync(standIn('[ "$1" = run ] && shift', '[ "$1" = ci ] || bash "$1.sh"'), `${folder}/npm`);
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  return newRepository({ ...files, [example]: readFileSync(`${ROOT}examples/${example}`, "utf8") });
}

test("checks.yaml fails on a bad check, and still gets the review", SLOW, async () => {
  const files = { "build.sh": "mkdir dist; touch dist/app", "test.sh": "test -e dist/app", "lint.sh": "exit 1" };
  const repo = projectWith("checks.yaml", files, "grep 'Review the last commit' || exit 1");
  const run = await hawserJson(["pipeline", "run", `${repo}/checks.yaml`]);
  expect([run.code, ...run.steps.map(({ name, status }) => `${name} ${status}`)]).toEqual([
    1,
    "build passed",
    "test passed",
    "lint failed",
    "review passed",
  ]);
});

test("repair-until-green.yaml gives the agent the hint and each failure", SLOW, async () => {
  const prompts = `${scratchFolder()}/prompts`;
  const files = { "unit.sh": 'echo "found $(wc -l <a.txt) lines"; [ $(wc -l <a.txt) = 3 ]' };
  const repo = projectWith("repair-until-green.yaml", files, `cat >>${prompts}; echo more >>a.txt`);
  const inputs = ["--input", "SCRIPT=unit", "--input", "HINT=It needs $(three)."];
  const run = await hawserJson(["pipeline", "run", `${repo}/repair-until-green.yaml`, ...inputs]);
  expect(run).toMatchObject({ code: 0, costUsd: 0.5, steps: [{ repairs: [{ round: 1 }, { round: 2 }] }] });
  expect(readFileSync(prompts, "utf8")).toMatch(/It needs \$\(three\)\..*found 1 lines.*found 2 lines/s);
});
