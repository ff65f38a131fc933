import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { ACCESS_TOKEN, DROP, HANG, PASSWORD, rejection, respond, startClickZetta } from "../support/clickzetta.js";
import { connected, open } from "../support/clickzetta-client.js";
import { failureOf, pause, scratchFolder } from "../support/outside.js";
import { IMPORT_SQL, inOwner, js } from "../support/owner.js";
import { findProgram } from "../support/servers.js";
import { ledgerLeases } from "../support/supervisor.js";

const OPENSSL = findProgram("openssl", "openssl");
const idsOf = (requests) => requests.map(({ body }) => body.jobDesc.jobId.id);

test("a query is submitted as the service expects, polled, and leaves nothing to keep Node alive", async () => {
  const server = await startClickZetta({ instanceId: 0 });
  const result = await inOwner(`${IMPORT_SQL} const db = await open(${js(server.url)});
    const result = await db.query("select sleep(0.1)", { timeoutMs: 9000 });
    setTimeout(() => print("still alive"), 2000).unref(); print(result);`);
  expect(result).toMatchObject({ columns: [{ name: "n", type: "INT32", kind: "integer" }], rows: [[1]] });
  expect(result.jobId).toMatch(/^\d{17}[\da-z]{1,12}$/);
  expect(server.jobs.get(result.jobId).desc).toMatchObject({
    type: "SQL_JOB",
    virtualCluster: "small",
    jobTimeoutMs: 9000,
    jobId: { workspace: "shop", instanceId: 0 },
    sqlJob: { query: ["select sleep(0.1)\n;"], defaultNamespace: ["shop", "public"] },
  });
  expect(server.seen("poll")[0].headers.instanceid).toBe("0");
  await expect.poll(ledgerLeases).toEqual([]);
  expect(server.seen("cancel")).toEqual([]);
});

test("an access token logs in, as a parameter or as a password with no user", async () => {
  const server = await startClickZetta();
  const place = `acme.127.0.0.1:${server.port}/shop`;
  for (const url of [`:${ACCESS_TOKEN}@${place}`, `${place}?pat=${ACCESS_TOKEN}`])
    await (await open(`clickzetta://${url}`)).close();
  const body = { accessToken: ACCESS_TOKEN, instanceName: "acme" };
  expect(server.seen("login").map((request) => request.body)).toEqual([body, body]);
});

test("a refused login is not tried again, but a transient failure is", async () => {
  const server = await startClickZetta();
  await expect(open(server.url.replace("ann:", "bob:"))).rejects.toMatchObject({
    code: "LOGIN_FAILED",
    serverCode: "8002",
  });
  expect(server.seen("login")).toHaveLength(1);
  server.intercept("login", () => respond("busy", 503), 1);
  server.intercept("login", () => DROP, 1);
  await (await open(server.url)).close();
  expect(server.seen("login")).toHaveLength(4);
});

test("credentials do not follow a redirect", async () => {
  const [server, other] = [await startClickZetta(), await startClickZetta()];
  server.intercept("login", ({ url }) => respond("", 307, { location: `http://127.0.0.1:${other.port}${url}` }));
  await expect(open(server.url)).rejects.toMatchObject({
    code: "CONNECTION_FAILED",
    message: expect.stringContaining("redirect"),
  });
  expect(other.requests).toEqual([]);
});

test.skipIf(!OPENSSL)("over TLS, credentials go only to a server whose certificate is trusted", async () => {
  const folder = scratchFolder();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=lake";
  execFileSync(OPENSSL, [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], {
    cwd: folder,
    stdio: "ignore",
  });
  const server = await startClickZetta({
    tls: { key: readFileSync(`${folder}/key`), cert: readFileSync(`${folder}/cert`) },
  });
  await expect(open(`${server.url}&protocol=https`)).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  expect(server.requests).toEqual([]);
  const db = await open(`${server.url}&sslrootcert=${folder}/cert`);
  const controller = new AbortController();
  server.intercept("poll", (_, serve) => controller.abort() ?? serve(), 1);
  await expect(db.query("select sleep(60)", { signal: controller.signal })).rejects.toMatchObject({
    code: "ABORTED",
    leases: [{ confirmed: true }],
  });
  await db.close();
});

test("no error repeats a credential that the server echoes", async () => {
  const { server, db } = await connected();
  const [token] = server.tokens;
  const echo = `${PASSWORD} ${js({ PASSWORD })} ${encodeURIComponent(PASSWORD)} ${token} https://store/f?Signature=s1gn`;
  server.intercept("submit", () => respond(echo, 400), 1);
  server.intercept("submit", () => rejection(token, echo), 1);
  server.intercept("submit", () => respond({ status: { state: "FAILED", message: echo } }), 1);
  const errors = [];
  for (let count = 0; count < 3; count++) errors.push(await failureOf(db.query("select 1")));
  server.intercept("login", ({ body }) => respond({ code: 1, message: `bad request ${js(body)}` }));
  errors.push(await failureOf(open(server.url)));
  for (const error of errors) {
    expect(error.message).toContain("[hidden]");
    expect(inspect(error, { depth: 9 })).not.toMatch(/pa55|session-|s1gn/);
  }
});

test("queries whose token was rejected share one fresh login, and a token is renewed before it expires", async () => {
  const { server, db } = await connected();
  server.tokens.clear();
  await Promise.all([1, 2, 3, 4].map(() => db.query("select 1")));
  expect([server.seen("login").length, server.jobs.size]).toEqual([2, 4]);
  server.intercept("submit", () => respond("", 401));
  await expect(db.query("select 1")).rejects.toMatchObject({ code: "LOGIN_FAILED" });
  expect(server.seen("cancel")).toEqual([]);
  const brief = await connected({}, { expireTime: 40 });
  await brief.db.query("select sleep(0.1)");
  expect(brief.server.seen("login").length).toBeGreaterThan(1);
});

test("a submit whose reply was lost is sent again under its id, and runs once", async () => {
  const { server, db } = await connected({ write: true });
  server.intercept("submit", (_, serve) => serve().then(() => DROP), 1);
  const { jobId, rows } = await db.query("insert into t values (1)");
  expect([idsOf(server.seen("submit")), server.jobs.size, rows]).toEqual([[jobId, jobId], 1, [[1]]]);
});

test("a refusal after a 5xx proves nothing, so the job is cancelled", async () => {
  const { server, db } = await connected();
  server.intercept("submit", (_, serve) => serve().then(() => respond("", 504)), 1);
  server.intercept("submit", () => respond("", 403), 1);
  const error = await failureOf(db.query("select sleep(60)"));
  expect(error).toMatchObject({ code: "QUERY_FAILED", serverCode: "HTTP 403", leases: [{ confirmed: true }] });
  expect(server.states()).toEqual(["CANCELLED"]);
});

test("a full queue and a rerun get a new id, and a submit that did not arrive keeps its own", async () => {
  const { server, db } = await connected();
  server.intercept("submit", () => rejection("CZLH-60023"), 1);
  server.intercept("submit", () => rejection("CZLH-60015"), 1);
  server.intercept("submit", () => respond({ status: { state: "FAILED", errorCode: "CZLH-57015" } }), 1);
  const { jobId } = await db.query("select 1");
  const ids = idsOf(server.seen("submit"));
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 3]);
  expect(jobId).toBe(ids[3]);
  await expect.poll(ledgerLeases).toEqual([]);
  expect(server.seen("cancel")).toEqual([]);
});

test("a poll's error counts the same in either place", async () => {
  const { server, db } = await connected();
  const pollSays = (reply) => {
    server.intercept("submit", (_, serve) => serve().then(() => respond({ status: { state: "RUNNING" } })), 1);
    server.intercept("poll", () => respond(reply), 1);
    return db.query("select 1");
  };
  expect((await pollSays({ status: { state: "FAILED", errorMessage: "502 Bad Gateway" } })).rowCount).toBe(1);
  const rerun = await pollSays({ respStatus: { errorCode: "CZLH-57015" } });
  expect(idsOf(server.seen("submit")).indexOf(rerun.jobId)).toBe(2);
  const twice = { status: { state: "FAILED", errorCode: "CZLH-42000" }, respStatus: { errorCode: "CZLH-42000" } };
  expect([(await failureOf(pollSays(twice))).serverCode, server.seen("cancel")]).toEqual(["CZLH-42000", []]);
  expect(await db.cancelJob(rerun.jobId)).toMatchObject({ confirmed: true, succeeded: true });
});

test("a failed or refused job keeps its code, whatever its message says, and is not cancelled", async () => {
  const { server, db } = await connected();
  const failed = (errorCode, state = "FAILED") =>
    respond({ status: { state, errorCode, message: "timed out, aborted: 502 Bad Gateway" } });
  const cases = [
    [failed("CZLH-42000"), "QUERY_FAILED", "CZLH-42000"],
    [failed("CZLH-60010", "failed"), "QUERY_TIMEOUT", "CZLH-60010"],
    [failed("CZLH-60006", "Cancelled"), "QUERY_FAILED", "CZLH-60006"],
    [respond({ resp_status: { error_code: "CZLH-42501", error_msg: "no" } }), "QUERY_FAILED", "CZLH-42501"],
    [rejection("CZLH-60007"), "QUERY_FAILED", "CZLH-60007"],
    [respond("", 422), "QUERY_FAILED", "HTTP 422"],
  ];
  for (const [answer, code, serverCode] of cases) {
    server.intercept("submit", () => answer, 1);
    const error = await failureOf(db.query("select 1"));
    expect(error).toMatchObject({ code, serverCode, jobId: idsOf(server.seen("submit")).at(-1) });
  }
  await expect(db.query("select sleep(0.08) from no_such_table")).rejects.toMatchObject({ serverCode: "CZLH-42000" });
  await expect.poll(ledgerLeases).toEqual([]);
  // The unknown table is followed by one lookup of the nearest names.
  expect(server.statements().at(-1)).toContain("information_schema.tables");
  expect([server.seen("submit").length, server.seen("cancel")]).toEqual([cases.length + 2, []]);
});

test("polling goes on while the server is unsure, and ends at SUCCEEDED in any case", async () => {
  const { server, db } = await connected();
  server.intercept("poll", () => respond({ status: { state: "FAILED", errorCode: "CZLH-60005" } }), 1);
  server.intercept("poll", () => respond({ respStatus: { errorMsg: "502 Bad Gateway" } }), 1);
  server.intercept("poll", () => respond({ status: { state: "RESUMING_CLUSTER" } }), 1);
  const states = [];
  const onProgress = ({ state, jobId }) =>
    states.push(state) && state === "resuming_cluster" && server.jobs.get(jobId).finish("Succeeded");
  expect((await db.query("select sleep(60)", { onProgress, timeoutMs: Infinity })).rows).toEqual([[1]]);
  expect(states).toEqual(["running", "resuming_cluster"]);
  expect(server.seen("submit")[0].body.jobDesc).not.toHaveProperty("jobTimeoutMs");
});

test("a poll that is refused or unreadable is not mistaken for the job's end", async () => {
  const { server, db } = await connected();
  for (const answer of [
    respond({ status: { state: "SUCCEED" }, respStatus: { errorCode: "CZLH-1" } }),
    respond("<html>"),
  ]) {
    server.intercept("poll", () => answer, 1);
    await expect(db.query("select sleep(60)")).rejects.toMatchObject({
      code: "QUERY_FAILED",
      leases: [{ confirmed: true }],
    });
  }
  expect(server.states()).toEqual(["CANCELLED", "CANCELLED"]);
});

test("a deadline and an abort end a login that hangs, and close its socket", async () => {
  const server = await startClickZetta();
  const controller = new AbortController();
  server.intercept("login", HANG, 1);
  await expect(open(server.url, { timeoutMs: 200 })).rejects.toMatchObject({ code: "QUERY_TIMEOUT" });
  server.intercept("login", () => controller.abort() ?? HANG());
  await expect(open(server.url, { signal: controller.signal })).rejects.toMatchObject({ code: "ABORTED" });
  await expect.poll(() => server.requests.every(({ response }) => response.destroyed)).toBe(true);
});

test("nothing is submitted after an abort in the wait for a retry", async () => {
  const { server, db } = await connected();
  const controller = new AbortController();
  server.intercept("submit", (_, serve) => serve().then(() => setTimeout(() => controller.abort(), 50) && DROP), 1);
  const error = await failureOf(db.query("select sleep(60)", { signal: controller.signal }));
  expect(error).toMatchObject({ code: "ABORTED", leases: [{ id: error.jobId, confirmed: true }] });
  await pause(550);
  expect([server.seen("submit").length, server.states()]).toEqual([1, ["CANCELLED"]]);
});

test("a detached job is followed, fetched and cancelled by its id, and has a limit only if given one", async () => {
  const { server, db } = await connected();
  const [{ jobId }, limited] = [
    await db.detach("select sleep(60)"),
    await db.detach("select sleep(60)", { timeoutMs: 50_000 }),
  ];
  expect([...server.jobs.values()].map(({ desc }) => [desc.jobTimeoutMs, desc.hybridPollingTimeout])).toEqual([
    [undefined, 0],
    [50_000, 0],
  ]);
  expect(await db.jobStatus(jobId)).toEqual({ jobId, state: "RUNNING", done: false });
  await expect(db.jobResult(jobId, { timeoutMs: 80 })).rejects.toMatchObject({ code: "QUERY_TIMEOUT", jobId });
  server.jobs.get(jobId).state = "cancelling";
  expect(await db.jobStatus(jobId)).toEqual({ jobId, state: "CANCELLING", done: false });
  server.jobs.get(jobId).state = "SUCCEED";
  expect(await db.jobResult(jobId)).toMatchObject({ jobId, rows: [[1]] });
  expect(server.seen("cancel")).toEqual([]);
  expect(await db.cancelJob(limited.jobId)).toMatchObject({ id: limited.jobId, confirmed: true });
  expect(await db.jobStatus(limited.jobId)).toMatchObject({
    done: true,
    outcome: "cancelled",
    error: { serverCode: "CZLH-60006" },
  });
  await expect(db.jobResult(limited.jobId)).rejects.toMatchObject({ code: "QUERY_FAILED", serverCode: "CZLH-60006" });
  await expect(db.detach("select * from no_such_table")).rejects.toMatchObject({ serverCode: "CZLH-42000" });
  expect(server.seen("login")).toHaveLength(1);
});

test("an unknown job is an error, long before the deadline", async () => {
  const { db } = await connected();
  for (const error of await Promise.all([failureOf(db.jobStatus("nope")), failureOf(db.jobResult("nope"))]))
    expect(error).toMatchObject({ code: "QUERY_FAILED", serverCode: "CZLH-60005", jobId: "nope" });
});
