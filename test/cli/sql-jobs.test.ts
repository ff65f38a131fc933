import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { HANG, respond, startClickZetta } from "../support/clickzetta.js";
import { scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

const SLOW = "select sleep(60)";
const start = (db, ...args) => startProcess([process.execPath, CLI, "sql", "--db", db, ...args]);
const outcome = ({ code, stdout }) => ({ code, ...JSON.parse(stdout) });
const sql = (db, ...args) => start(db, "--json", ...args).ended.then(outcome);

test("a detached job outlives its client, and is found again by its id", async () => {
  const server = await startClickZetta();
  const jobId = (await start(server.url, "--format", "table", "--detach", SLOW).ended).stdout.trim();
  expect(await sql(server.url, "--status", jobId)).toEqual({ code: 0, jobId, state: "RUNNING", done: false });
  const waited = await sql(server.url, "--result", jobId, "--timeout", "300ms");
  expect([waited.code, waited.error.jobId, server.states()]).toEqual([124, jobId, ["RUNNING"]]);
  server.jobs.get(jobId).finish("SUCCEED");
  expect(await sql(server.url, "--result", jobId)).toMatchObject({ code: 0, rows: [[1]], jobId });
});

test("a detached job has a limit on the server only if the user gave one", async () => {
  const server = await startClickZetta();
  const config = `${scratchFolder()}/config.yaml`;
  writeFileSync(config, `connections:\n  lake:\n    url: ${server.url}\n    timeout: 2h`);
  const limit = async (...args) => server.jobs.get((await sql(...args, "--detach", SLOW)).jobId).desc.jobTimeoutMs;
  const named = ["lake", "--config", config];
  const limits = [[server.url], [server.url, "--timeout", "1h"], named, [...named, "--timeout", "none"]];
  expect(await Promise.all(limits.map((args) => limit(...args)))).toEqual([undefined, 3_600_000, 7_200_000, undefined]);
});

test("the status of a failed job is an error", async () => {
  const server = await startClickZetta();
  const { jobId } = await sql(server.url, "--detach", SLOW);
  server.jobs.get(jobId).finish("FAILED", ["CZLH-1", "out of memory"]);
  const error = { code: "QUERY_FAILED", serverCode: "CZLH-1", jobId };
  expect(await sql(server.url, "--status", jobId)).toMatchObject({ code: 1, state: "FAILED", error });
});

test("--cancel succeeds only when the server shows the job as over", async () => {
  const server = await startClickZetta();
  const { jobId } = await sql(server.url, "--detach", SLOW);
  const obey = server.intercept("cancel", () => respond({}));
  const error = { code: "CLEANUP_FAILED", message: expect.stringMatching(/may still be running.*--cancel again/) };
  expect(await sql(server.url, "--cancel", jobId)).toMatchObject({ code: 125, confirmed: false, error });
  obey();
  expect(await sql(server.url, "--cancel", jobId)).toMatchObject({ code: 0, id: jobId, confirmed: true });
  expect(server.states()).toEqual(["CANCELLED"]);
});

test("a signal during the submit of a detach cancels the job, and names it", async () => {
  const server = await startClickZetta();
  server.intercept("submit", (_, serve) => serve().then(HANG));
  const cli = start(server.url, "--json", "--detach", SLOW);
  await expect.poll(server.states).toEqual(["RUNNING"]);
  cli.kill("SIGINT");
  const { code, error } = outcome(await cli.ended);
  expect([code, error.code, error.jobIds, server.states()]).toEqual([
    130,
    "ABORTED",
    [...server.jobs.keys()],
    ["CANCELLED"],
  ]);
});
