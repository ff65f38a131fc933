import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { works } from "../support/outside.js";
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
  test("finds nothing in a short run", () => {
    const { status, stdout, stderr } = torture("--seed 1 --rounds 20 --lanes 2");
    expect([status, stdout, stderr]).toEqual([0, expect.stringContaining("20 rounds, 0 failed"), ""]);
  });

  test.each([
    [1, 7],
    [2, 2440],
    [3, 7],
    [4, 4],
  ])("fails assertion %i on a build that is broken for it", (assertion, round) => {
    const { status, stdout } = torture(`--seed 1 --round ${round} --break ${assertion}`);
    expect([status, stdout]).toEqual([1, expect.stringContaining(`FAILED ${assertion}:`)]);
  });
});
