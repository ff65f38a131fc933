import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { readLogs, runPipeline } from "../../src/entries/pipelines.js";
import { newRepository, put, SAYS, standIn } from "../support/agents.js";
import { hawser, hawserJson } from "../support/jobs.js";
import { newMarker, scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";
import { newStore, newTally, workspacesIn } from "../support/pipelines.js";
import { freePort } from "../support/servers.js";
import { startTemporal, startWorker, TEMPORAL } from "../support/temporal.js";
import { contract, TOKEN } from "./contract.js";
import { tlsTests } from "./temporal-tls.js";

describe.skipIf(!TEMPORAL)("on Temporal", () => {
  let [server, worker, temporal] = [];
  beforeAll(async () => {
    server = await startTemporal();
    temporal = { address: server.address, taskQueue: "contract" };
    worker = await startWorker(temporal, { TEST_TOKEN: TOKEN, TEST_TOKEN_COPY: `Bearer ${TOKEN}` });
  }, 90_000);
  afterAll(async () => {
    await worker?.stop();
    await server?.stop();
  }, 30_000);

  /** With every payload as text. */
  async function history(id) {
    const connection = await Connection.connect({ address: server.address });
    const texts = (value) =>
      value instanceof Uint8Array
        ? [Buffer.from(value).toString()]
        : Object(value) === value
          ? Object.values(value).flatMap(texts)
          : [value];
    const events = await new Client({ connection }).workflow.getHandle(`hawser-${id}`).fetchHistory();
    await connection.close();
    return texts(events).join("\n");
  }
  contract(() => ({ where: { temporal }, home: worker.home, history, defaults: () => ({ snapshots: newStore() }) }));

  tlsTests(() => server.address, history);

  test("loud steps, long answers and long errors stay out of the history, and are whole in the logs", {
    timeout: 60_000,
  }, async () => {
    const long = `start ${'語"'.repeat(50_000)} end`;
    const agent = (says) => ({ with: "claude", prompt: "go", bin: standIn(SAYS.claude.begin(), says) });
    const steps = [
      { name: "loud", run: "seq 50000" },
      { name: "answer", agent: agent(SAYS.claude.answer(long)) },
      { name: "error", agent: agent(SAYS.claude.fail(long)), retries: 3, retryOn: ["AGENT_FAILED"] },
    ];
    const result = await runPipeline({ repo: newRepository(), backoff: "10ms", steps }, { temporal });
    const connection = await Connection.connect({ address: server.address });
    onTestFinished(() => connection.close());
    const { workflow } = new Client({ connection });
    const { historySize } = await workflow.getHandle(`hawser-${result.id}`).describe();
    // The failed step's record of at most 16 KB is stored five times. Without a bound, this history takes 4 MB.
    expect(historySize).toBeLessThan(120_000);
    const { attempts } = result.steps[2];
    expect(attempts.map(({ error }) => error.code)).toEqual(Array(4).fill("AGENT_FAILED"));
    expect(result.error.message).toMatch(/start 語"[語"]+ \[…\] See the log for the rest\.$/);
    const logs = {};
    for await (const { step, attempt, bytes } of readLogs(result.id, { temporal })) {
      logs[step + attempt] = Buffer.concat([logs[step + attempt] ?? Buffer.of(), bytes]);
    }
    expect(`${logs.loud1}`.split("\n")).toHaveLength(50_001);
    expect([logs.answer1, logs.error1, logs.error4].map((log) => log.includes(long))).toEqual([true, true, true]);
    // The workflows that fetched those logs are deleted.
    const readers = async () =>
      (await workflow.count("WorkflowType = 'hawserLog1' AND ExecutionStatus = 'Completed'")).count;
    await expect.poll(readers, { timeout: 30_000 }).toBe(0);
  });

  test("a run outlives its client, and resume follows it again", { timeout: 60_000 }, async () => {
    const [tally, folder] = [newTally(), scratchFolder()];
    const run = `${tally.mark("s")}; until [ -e ${folder}/go ]; do sleep 0.05; done; exit 3`;
    put(folder, { "p.yaml": JSON.stringify({ repo: newRepository(), steps: [{ name: "s", run }] }) });
    const where = ["--temporal", temporal.address, "--task-queue", temporal.taskQueue];
    const client = startProcess([
      process.execPath,
      CLI,
      "pipeline",
      "run",
      `${folder}/p.yaml`,
      "--id",
      "outlives",
      ...where,
    ]);
    await expect.poll(() => tally.counts("s"), { timeout: 30_000 }).toEqual([1]);
    client.kill("SIGKILL");
    put(folder, { go: "" });
    const expected = { status: "failed", engine: "temporal", warnings: [{ code: "SNAPSHOTS_LOCAL" }] };
    expect(await hawserJson(["pipeline", "resume", "outlives"])).toMatchObject({ code: 1, ...expected });
    expect(await hawserJson(["pipeline", "show", "outlives", ...where], { HAWSER_HOME: folder })).toMatchObject(
      expected,
    );
    expect(tally.counts("s")).toEqual([1]);
  });

  test("a workflow that somebody terminates ends with an error, says why, and keeps its step's work", {
    timeout: 90_000,
  }, async () => {
    const [marker, folder] = [newMarker(), scratchFolder()];
    const steps = [
      { name: "done", run: "true" },
      { name: "hang", run: `echo work >new; ${marker.sleep}` },
      { name: "next", run: "true" },
    ];
    put(folder, { "p.yaml": JSON.stringify({ repo: newRepository(), snapshots: newStore(), steps }) });
    const where = ["--temporal", temporal.address, "--task-queue", temporal.taskQueue];
    const running = hawserJson(["pipeline", "run", `${folder}/p.yaml`, "--id", "ended", ...where]);
    await expect.poll(marker.pids, { timeout: 60_000 }).toHaveLength(1);
    const connection = await Connection.connect({ address: server.address });
    await new Client({ connection }).workflow.getHandle("hawser-ended").terminate("too large");
    await connection.close();

    const expected = {
      status: "error",
      error: { code: "RUN_TERMINATED", step: "hang", message: expect.stringContaining("too large") },
      steps: [{ status: "passed" }, { status: "error" }, { status: "skipped" }],
    };
    expect(await running).toMatchObject({ code: 75, ...expected });
    for (const place of [[], where]) {
      expect(await hawserJson(["pipeline", "show", "ended", ...place])).toMatchObject(expected);
      await expect
        .poll(async () => (await hawserJson(["pipeline", "list", ...place])).runs, { timeout: 30_000 })
        .toContainEqual(expect.objectContaining({ id: "ended", status: "error" }));
    }
    await expect.poll(() => [marker.pids(), workspacesIn(worker.home)], { timeout: 30_000 }).toEqual([[], []]);
    expect((await hawser(["pipeline", "diff", "--step", "hang", "ended"])).stdout).toContain("+work");
  });

  test("a workflow that somebody deletes ends with an error too", { timeout: 90_000 }, async () => {
    const marker = newMarker();
    const steps = [{ name: "hang", run: `echo work >new; ${marker.sleep}` }];
    let isSeen = false;
    const onEvent = ({ step }) => (isSeen ||= step?.name === "hang");
    const running = runPipeline(
      { repo: newRepository(), snapshots: newStore(), steps },
      { temporal, id: "deleted", onEvent },
    );
    await expect.poll(() => isSeen && marker.pids().length, { timeout: 60_000 }).toBe(1);
    const connection = await Connection.connect({ address: server.address });
    const workflowExecution = { workflowId: "hawser-deleted" };
    await connection.workflowService.deleteWorkflowExecution({ namespace: "default", workflowExecution });
    await connection.close();
    expect(await running).toMatchObject({ status: "error", error: { code: "RUN_TERMINATED", step: "hang" } });
    await expect.poll(() => [marker.pids(), workspacesIn(worker.home)], { timeout: 30_000 }).toEqual([[], []]);
    expect((await hawser(["pipeline", "diff", "--step", "hang", "deleted"])).stdout).toContain("+work");
  });

  test("a server that is not there is named", { timeout: 30_000 }, async () => {
    const address = `127.0.0.1:${await freePort()}`;
    for (const action of ["list", "worker"]) {
      const { code, error } = await hawserJson(["pipeline", action, "--temporal", address]);
      expect([code, error.code, error.message]).toEqual([125, "ENGINE_UNAVAILABLE", expect.stringContaining(address)]);
    }
  });
});
