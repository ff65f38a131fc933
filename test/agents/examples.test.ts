// Runs the pipelines and the fleet in examples/, as their comments say, with stand-ins for Claude Code and npm.
import { readFileSync, symlinkSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { doing, git, newRepository, standIn, worktreeFolders } from "../support/agents.js";
import { hawserJson } from "../support/jobs.js";
import { scratchFolder } from "../support/outside.js";
import { startProcess } from "../support/owner.js";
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

test("best-of-three.js lands the smallest change that passes", SLOW, async () => {
  const turns = scratchFolder();
  const works = ["echo wrong >a.txt", "echo right >a.txt; seq 5 >extra.txt", "echo right >a.txt"];
  const script = works.map((work, index) => `if mkdir ${turns}/${index} 2>/dev/null; then ${work};`).join(" el");
  const cwd = projectWith("best-of-three.js", { "test.sh": "grep right a.txt" }, `${script} fi`);
  const argv = [process.execPath, `${ROOT}examples/best-of-three.js`, "Make it right"];
  const { code, stdout, stderr } = await startProcess(argv, { cwd }).ended;
  expect([code, stderr, stdout.match(/true|false|Landed/g).sort()]).toEqual([
    0,
    "",
    ["Landed", "false", "true", "true"],
  ]);
  expect([git(cwd, "diff", "--name-only", "HEAD~"), git(cwd, "show", "HEAD:a.txt")]).toEqual(["a.txt", "right"]);
  expect([git(cwd, "status", "--short"), worktreeFolders()]).toEqual(["", []]);
});
