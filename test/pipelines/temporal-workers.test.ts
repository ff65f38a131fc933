// What a run on Temporal does when a worker is lost. These tests mostly wait for timeouts, so they have a file of
// their own, which runs beside temporal.test.ts.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { runPipeline } from "../../src/entries/pipelines.js";
import { doing, newRepository, put } from "../support/agents.js";
import { hawser } from "../support/jobs.js";
import { newMarker, pause } from "../support/outside.js";
import { codesOf, newStore, newTally, workspacesIn } from "../support/pipelines.js";
import { startTemporal, startWorker, TEMPORAL } from "../support/temporal.js";

describe.skipIf(!TEMPORAL)("on Temporal", () => {
  let [server] = [];
  beforeAll(async () => {
    server = await startTemporal();
  }, 90_000);
  /** A worker is costly to start, so the one that survives a test serves the next. */
  let alive = [];
  afterAll(async () => {
    await Promise.all(alive.map(({ stop }) => stop("SIGKILL")));
    await server?.stop();
  }, 30_000);

  async function twoWorkers() {
    const place = { address: server.address, taskQueue: "two" };
    alive = alive.filter(({ hasEnded }) => !hasEnded());
    alive.push(...(await Promise.all(Array.from({ length: 2 - alive.length }, () => startWorker(place)))));
    const workers = [...alive];
    return { place, holderOf: (path) => workers.find(({ home }) => path.startsWith(home)), workers };
  }

  test("with two workers that share no folder, the other finishes on the modified tree", {
    timeout: 180_000,
  }, async () => {
    const { place, holderOf, workers } = await twoWorkers();
    const tally = newTally();
    const definition = {
      ...{ repo: newRepository(), snapshots: newStore(), workerTimeout: "4s", backoff: "10ms" },
      install: tally.mark("install"),
      steps: [
        {
          name: "fix",
          agent: { with: "claude", prompt: "fix", bin: doing(`${tally.mark("fix")}; echo fixed >a.txt`) },
        },
        // This group pauses the run between the two steps, on either worker, and leaves the first workspace in place.
        {
          parallel: [
            { name: "gap", run: `${tally.mark("gap")}; until [ -e ${tally.folder}/go ]; do sleep 0.05; done` },
          ],
        },
        { name: "test", run: `${tally.mark("test")}; grep fixed a.txt` },
      ],
    };
    const running = runPipeline(definition, { temporal: place });
    await expect.poll(() => tally.counts("gap"), { timeout: 60_000 }).toEqual([1]);
    const victim = holderOf(tally.places("fix")[0]);
    await victim.stop("SIGKILL");
    put(tally.folder, { go: "" });
    const result = await running;
    const survivor = workers.find((one) => one !== victim);
    expect([result.status, tally.counts("fix", "test"), codesOf(result.steps).test]).toEqual([
      "passed",
      [1, 1],
      ["ok"],
    ]);
    expect([holderOf(tally.places("test")[0]), workspacesIn(survivor.home)]).toEqual([survivor, []]);
    const { stdout } = await hawser(["pipeline", "logs", result.id]);
    expect(stdout).toMatch(/==> fix, attempt 1\n.*cannot be read.*\ndone\n.*==> test, attempt 1\nfixed\n/s);
  });

  test.each([
    ["SIGKILL", {}, ["WORKER_LOST", "ok"]],
    ["SIGTERM", {}, ["WORKER_LOST", "ok"]],
    ["SIGKILL", { retryOn: ["WORKSPACE_LOST"] }, ["WORKSPACE_LOST", "WORKER_LOST"]],
  ])(
    "after %s of a worker during a step, with %j, the attempts are %j",
    { timeout: 180_000 },
    async (signal, policy, codes) => {
      const { place, holderOf } = await twoWorkers();
      const [tally, marker] = [newTally(), newMarker()];
      const fatal = codes.indexOf("WORKER_LOST") + 1;
      const run = `${tally.mark("s")}; grep fixed a.txt || exit; [ $n -lt ${fatal} ] && rm -rf "$PWD"; [ $n != ${fatal} ] || { echo junk >a.txt; ${marker.sleep}; }`;
      const steps = [
        { name: "fix", run: "echo fixed >a.txt" },
        { name: "s", run, ...policy },
      ];
      const running = runPipeline(
        { repo: newRepository(), snapshots: newStore(), workerTimeout: "4s", backoff: "10ms", steps },
        { temporal: place },
      );
      await expect.poll(marker.pids, { timeout: 60_000 }).toHaveLength(1);
      await pause(700);
      await holderOf(tally.places("s").at(-1)).stop(signal);
      expect([codesOf((await running).steps).s, tally.counts("s"), marker.pids()]).toEqual([codes, [2], []]);
    },
  );
});
