// ENGINE times|memory ROWS. Prints the median times to read and to copy the rows, or the peak memory of one copy.
import { join } from "node:path";
import { materialize, open } from "../../dist/lib/sql.js";
import { interleave, mapValues, median, timed } from "../measure.js";

const [engine, what, count] = process.argv.slice(2);
const file = (name) => join(process.env.HAWSER_HOME, `${name}-${process.pid}`);
const numbers =
  engine === "duckdb"
    ? `with n(i) as (from range(${count}))`
    : `with recursive n(i) as (select 0 union all select i + 1 from n limit ${count})`;

const from = await open(`${engine}:${file("source")}`, { write: true });
const into = await open(`duckdb:${file("scratch")}`, { write: true });
await from.query(`create table sales (id bigint, item text, price double, day date);
  insert into sales ${numbers} select i, 'item ' || (i % 9973), i * 0.25, '2024-01-' || (10 + i % 19) from n`);

const sql = "select * from sales";
const caps = { maxRows: 20_000_000, maxBytes: 2 ** 31 };
const ways = {
  // Streamed and dropped, which is quicker than keeping them.
  read: () => from.query(sql, { onRows: () => undefined }),
  hawser: () => materialize({ from, into, sql, table: "sales", mode: "replace", ...caps }),
};
if (what === "times") {
  console.log(JSON.stringify(mapValues(await interleave(Object.keys(ways), 5, (way) => timed(ways[way])), median)));
} else {
  await ways.hawser();
  console.log(process.resourceUsage().maxRSS / 1024);
}
await Promise.all([from.close(), into.close()]);
