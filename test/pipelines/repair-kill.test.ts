import { expect, test } from "vitest";
import { runPatch } from "../../src/entries/pipelines.js";
import { newRepository, put } from "../support/agents.js";
import { hawser } from "../support/jobs.js";
import { newMarker, scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";
import { newTally, workspacesIn } from "../support/pipelines.js";

test("kills in a repair and in the run after it repeat no finished round, and add none", {
  timeout: 90_000,
}, async () => {
  const [tally, folder, inRepair, inStep] = [newTally(), scratchFolder(), newMarker(), newMarker()];
  const run = `${tally.mark("s")}; touch s.log; echo "$WHO $n"; [ $n != 2 ] || ${inStep.sleep}; [ $n = 5 ]`;
  const mend = `${tally.mark("mend")}; echo "round$HAWSER_ROUND $HAWSER_FAILED_OUTPUT" >>a.txt; [ $n != 2 ] || ${inRepair.sleep}`;
  const steps = [{ name: "s", run, repair: { run: mend, rounds: 2 } }];
  put(folder, { "p.yaml": JSON.stringify({ repo: newRepository(), inputs: { WHO: {} }, steps }) });
  async function killAt(marker, ...args) {
    const owner = startProcess([process.execPath, CLI, "pipeline", ...args]);
    await expect.poll(() => marker.pids().length, { timeout: 30_000 }).toBeGreaterThan(0);
    owner.kill("SIGKILL");
    await owner.ended;
  }
  const added = async (options) => (await runPatch("r", options)).toString().match(/^\+round.*/gm);

  await killAt(inStep, "run", `${folder}/p.yaml`, "--id", "r", "--input", "WHO=a=b");
  await killAt(inRepair, "resume", "r");
  expect(await added({ step: "s" })).toEqual(["+round1 a=b 1", "+round2 a=b 3"]);
  const failed = await hawser(["pipeline", "resume", "r"]);
  expect([failed.code, tally.counts("s", "mend")]).toEqual([1, [4, 3]]);
  expect(failed.stdout).toMatch(
    /✗ s +failed, changed +attempt 4.*✓ s, repair 2 .*2 rounds of repair.*--retry-failed r/s,
  );

  expect((await hawser(["pipeline", "resume", "--retry-failed", "r"])).code).toBe(0);
  expect([tally.counts("s", "mend"), await added()]).toEqual([
    [5, 3],
    ["+round1 a=b 1", "+round2 a=b 3"],
  ]);
  expect([inStep.pids(), inRepair.pids(), workspacesIn()]).toEqual([[], [], []]);
});
