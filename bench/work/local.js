// Argument: duckdb or sqlite. Both sides read the same file.
import { open } from "hawser/sql";
import { interleave, mapValues, median, timed } from "../measure.js";

const engine = process.argv[2];
const path = `${process.env.HAWSER_HOME}/bench.${engine}`;
const counting = (rows) =>
  engine === "duckdb"
    ? `select range as n from range(${rows})`
    : `with recursive c(n) as (select 0 union all select n + 1 from c limit ${rows}) select n from c`;

async function inProcess() {
  if (engine === "sqlite") {
    const database = new (await import("@photostructure/sqlite")).DatabaseSync(path, { readOnly: true });
    return (sql) => database.prepare(sql).all();
  }
  const instance = await (await import("@duckdb/node-api")).DuckDBInstance.create(path, { access_mode: "READ_ONLY" });
  const connection = await instance.connect();
  return async (sql) => (await connection.runAndReadAll(sql)).getRows();
}

const writer = await open(`${engine}:${path}`, { write: true });
await writer.query(
  `create table t as select n, cast(n as double) / 7 as x, 'row ' || n as label from (${counting(10_000_000)})`,
);
await writer.close();

const db = await open(`${engine}:${path}`);
const runners = { engine: await inProcess(), hawser: (sql) => db.query(sql) };

async function medians(sql, rounds, calls) {
  async function turn(name) {
    const times = [];
    for (let call = 0; call < calls; call++) times.push(await timed(() => runners[name](sql)));
    return times;
  }
  await interleave(Object.keys(runners), 1, turn);
  return mapValues(await interleave(Object.keys(runners), rounds, turn), (turns) => median(turns.flat()));
}

const one = await medians("select 1", 20, 100);
const aggregate = await medians("select sum(x), max(label), count(*) from t where n % 3 = 0", 9, 1);
const fetch = await medians("select * from t limit 1000000", 7, 1);
const late = [];
for (let round = 0; round < 21; round++) {
  const endless = db.query(`select sum(n % 7) from (${counting(1e12)})`, { timeoutMs: 200 });
  late.push(
    (await timed(() => endless.catch((error) => error.code === "QUERY_TIMEOUT" || Promise.reject(error)))) - 200,
  );
}
await db.close();
console.log(JSON.stringify({ one, aggregate, fetch, lateMs: { median: median(late), slowest: Math.max(...late) } }));
