import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { scratchFolder, works } from "../support/outside.js";
import { POSTGRES } from "../support/postgres.js";
import { ROOT } from "../support/programs.js";

const torture = (flags) =>
  spawnSync(process.execPath, [`${ROOT}torture/main.js`, ...flags.split(" ")], { encoding: "utf8", timeout: 150_000 });

test("a seed replays its plan, and a round is the same alone", () => {
  const plans = (flags) => torture(`--plan ${flags}`).stdout.trim().split("\n");
  const three = plans("--seed 7 --rounds 3");
  expect([new Set(three).size, plans("--seed 7 --round 3")]).toEqual([3, [three[2]]]);
  expect(JSON.parse(plans("--seed 8 --round 3")[0]).works).not.toEqual(JSON.parse(three[2]).works);
});

const permitted = process.getuid() === 0 && works("unshare", "--pid", "--fork", "--mount-proc");

describe.runIf(permitted && POSTGRES)("the fault campaign", { timeout: 160_000 }, () => {
  test("finds nothing in a short run, whose results can be added to others", () => {
    const file = `${scratchFolder()}/results`;
    const { status, stdout, stderr } = torture(`--seed 1 --rounds 14 --lanes 2 --results ${file}`);
    expect([status, stdout, stderr]).toEqual([0, expect.stringContaining("14 rounds, 0 failed"), ""]);
    expect(torture(`--summarize ${file} ${file}`).stdout).toMatch(/^ {2}any work +28 .*28 rounds, 0 failed/ms);
  });

  test.each([
    [1, 16347],
    [2, 5069],
    [3, 16347],
    [4, 2928],
    [5, 282],
  ])("fails assertion %i on a build that is broken for it", (assertion, round) => {
    const { status, stdout } = torture(`--seed 1 --round ${round} --break ${assertion}`);
    expect([status, stdout]).toEqual([1, expect.stringContaining(`FAILED ${assertion}:`)]);
  });
});
