// Queries whose rows are the numbered lines.
import { now } from "../clock.js";
import { FIRST_LINE } from "../scripts.js";
import { LOCAL_TIMEOUT_MS, timeoutOf } from "./limits.js";

const ENDLESS = "with recursive n(i) as (select 1 union all select 1 - i from n) select count(*) from n";

const streaming = (tools) => ({
  signal: tools.signal,
  onRows: (rows) => tools.observe(rows.map(([line]) => `${line}\n`).join("")),
});

export async function remote({ open }, work, tools) {
  const db = await open(work.url, { frozenMs: work.frozenMs });
  const last = FIRST_LINE + work.rows - 1;
  const seconds = work.ending === "exit" ? work.lifeMs / 1000 : 600;
  const sql = `select g, case when g = ${last} then pg_sleep(${seconds})::text end as torture
    from generate_series(${FIRST_LINE}, ${last}) g`;
  tools.say("open");
  const onProgress = ({ state }) => state === "running" && tools.endLater();
  await db
    .query(sql, { ...streaming(tools), onProgress, timeoutMs: timeoutOf(work) })
    .then(({ truncated, rowCount }) => tools.settle({ cause: "done", reads: 1, truncated, rowCount }), tools.failed);
  await db.close();
}

export async function local({ open }, work, tools) {
  const db = await open(`${work.engine}:${work.disk}/data.${work.engine}`, {
    write: true,
    timeoutMs: LOCAL_TIMEOUT_MS,
  });
  await writeAndRead(db, work, tools).catch(tools.failed);
  await db.close();
}

async function writeAndRead(db, work, tools) {
  const options = { timeoutMs: LOCAL_TIMEOUT_MS, queueTimeoutMs: LOCAL_TIMEOUT_MS };
  const lines = `with recursive n(i) as (select ${FIRST_LINE} union all
    select i + 1 from n where i < ${FIRST_LINE + work.rows - 1}) select i from n`;
  const range = `select * from range(${FIRST_LINE}, ${FIRST_LINE + work.rows})`;
  await db.query("create table notes (n integer)", options);
  tools.say("open");
  tools.endLater();
  let reads = 0;
  for (const end = now() + work.lifeMs * (work.ending === "exit" ? 1 : 0.3); now() < end; reads++) {
    await db.query(`insert into notes values (${reads})`, options);
    tools.say("wrote", { n: reads });
    await db.query(work.engine === "duckdb" ? range : lines, { ...options, ...streaming(tools) });
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
  const timeoutMs = Math.min(timeoutOf(work), LOCAL_TIMEOUT_MS);
  if (work.ending !== "exit") await db.query(ENDLESS, { ...options, signal: tools.signal, timeoutMs });
  const { rows } = await db.query("select n from notes order by n", { ...options, maxRows: reads + 1 });
  await tools.settle({ cause: "done", reads, rows });
}
