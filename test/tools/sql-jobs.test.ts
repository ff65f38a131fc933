import { expect, test } from "vitest";
import { QueryJob } from "../../src/tools/queries/query-job.js";
import { QueryJobs } from "../../src/tools/queries/query-jobs.js";
import { newKit } from "./kit.js";

const ENDLESS = "select count(*) from range(1000000000000000)";
const PATIENT = { waitMs: 30_000 };

test("the job tools serve a query, and a call behind it says for which job it waits", async () => {
  const { call, shell } = await newKit();
  await call("sql", { sql: "create table t as select 1 as n" });
  const { jobId, note } = await call("sql", { sql: ENDLESS, background: true, waitMs: 0 });
  expect(note).not.toContain("timeout");
  const behind = await call("sql_materialize", { sql: "from t", table: "u" });
  expect(behind.text).toMatch(new RegExp(`^\\[Job ${behind.jobId} waits for job ${jobId},`));
  expect((await call("job_list")).jobs).toMatchObject([
    { jobId, command: `sql: ${ENDLESS}`, state: "Running", running: true },
    { state: `Waiting for job ${jobId}`, running: true },
  ]);
  const schema = await call("sql_schema");
  expect(schema.note).toContain(`waits for job ${jobId}`);
  expect((await call("job_stop", { jobId: schema.jobId })).outcome).toEqual({ kind: "stopped" });
  expect((await call("job_write", { jobId, text: "x" })).note).toContain("is a query, which takes no input");
  expect((await call("job_read", { jobId, untilText: "x" })).note).toContain("Leave out untilText");
  const peek = await call("job_read", { jobId, waitMs: 0, extendMs: 5 });
  expect([peek.running, peek.note]).toEqual([true, expect.stringContaining("cannot be extended")]);
  // Giving up a wait leaves the job alone.
  expect((await call("job_read", { jobId }, { signal: AbortSignal.timeout(20) })).error.code).toBe("ABORTED");
  const command = await shell("sleep 0.1", { waitMs: 0 });
  expect((await call("job_read", { jobId, otherJobIds: [command.jobId] })).jobs).toMatchObject([
    { running: true },
    { running: false },
  ]);

  const stopped = await call("job_stop", { jobId });
  expect(stopped).toMatchObject({ isError: false, running: false, outcome: { kind: "stopped" } });
  const events = [...(stopped.events ?? [])];
  await expect
    .poll(async () => events.push(...((await call("sql", { sql: "select 1" })).events ?? [])))
    .toBeGreaterThan(0);
  expect(events).toEqual([{ jobId: behind.jobId, kind: "ended", message: expect.stringContaining("Copied 1 row") }]);
  const copied = await call("job_read", { jobId: behind.jobId });
  expect([copied.table, copied.events, copied.text]).toEqual(["u", undefined, expect.stringMatching(/^"n" INTEGER\n/)]);
  expect((await call("job_stop", { jobId: behind.jobId })).note).toMatch(/^The job had already finished\. Copied/);
});

test("a job has the tools' timeout unless the call gives one, and ends when the tools close", async () => {
  const { call, kit } = await newKit({ waitMs: 0, timeoutMs: 100 });
  for (const [timeoutMs, said] of [
    [undefined, "0.1 s"],
    [200, "0.2 s"],
  ]) {
    const { jobId } = await call("sql", { sql: ENDLESS, timeoutMs });
    const { isError, note } = await call("job_read", { jobId, ...PATIENT });
    expect([isError, note]).toEqual([true, expect.stringContaining(`QUERY_TIMEOUT: Timed out after ${said}`)]);
  }
  const { jobId } = await call("sql", { sql: ENDLESS, background: true });
  expect(jobId).toEqual(expect.any(String));
  await kit.close();
});

test("only the newest results are kept, and those that were read go first", async () => {
  const jobs = new QueryJobs();
  const all = Array.from({ length: 34 }, () => new QueryJob({}));
  for (const [at, job] of all.entries()) {
    jobs.add(job);
    job.unreadBytes = at === 5 ? 0 : 1;
    job.finish({ is: "finished" });
    await job.ended;
  }
  expect(all.flatMap(({ id }, at) => (jobs.find(id) ? [] : at))).toEqual([0, 5]);
});

test("wide values share the room, are marked as clipped, and push out no row", async () => {
  const { call } = await newKit();
  const sql = (sql, input = {}) => call("sql", { sql, ...input });
  const lone = await sql("from (values (repeat('x', 30000000)), ('short'))");
  const [{ shown }] = lone.clipped;
  expect(lone).toMatchObject({ truncated: true, clipped: [{ row: 0, column: 0, length: 30_000_000 }] });
  expect(lone.rows).toEqual([[`${"x".repeat(shown)}…[clipped: ${shown} of 30000000 characters]`], ["short"]]);
  expect([shown > 25_000, lone.text.includes(lone.rows[0][0]), lone.note.includes("substr")]).toEqual([
    true,
    true,
    true,
  ]);

  const family = "👨‍👩‍👧";
  const kinds = `select repeat('${family}', 9000), repeat('b', 90000)::blob, to_json(repeat('"', 90000)), repeat('m', 900)`;
  for (const maxOutputBytes of [2000, 30_000, 30_007]) {
    const { rows, clipped, text } = await sql(kinds, { maxOutputBytes });
    const [emoji, bytes, json, modest] = rows[0];
    expect(emoji).toBe(`${family.repeat(clipped[0].shown / 5)}…[clipped: ${clipped[0].shown} of 45000 characters]`);
    expect(bytes).toBe(`${btoa("b".repeat(clipped[1].shown))}…[clipped: ${clipped[1].shown} of 90000 bytes]`);
    expect(() => JSON.parse(json)).toThrow();
    expect([modest === "m".repeat(900), text.includes("cut to fit")]).toEqual([maxOutputBytes > 2000, false]);
  }

  const many = await sql("select repeat('x', 100000) from range(1000000000)", { maxRows: 1e9 });
  expect([many.rows.length > 40, many.clipped.length, many.clipped[0].shown > 400]).toEqual([
    true,
    many.rowCount,
    true,
  ]);
  expect(many.note).toContain("The remaining rows did not fit");
  expect(await sql("select repeat('x', 20000)")).toMatchObject({ rows: [["x".repeat(20_000)]], truncated: false });

  const { jobId } = await sql("select repeat('x', 90000), count(*) from range(50000000)", { waitMs: 0 });
  expect((await call("job_read", { jobId })).clipped).toHaveLength(1);
  expect((await call("job_read", { jobId, maxOutputBytes: 200_000 })).rows[0][0]).toHaveLength(90_000);
});
