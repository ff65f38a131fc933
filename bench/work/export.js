// times ROWS, or memory ROWS EXTENSION. Prints the median times of an export from PostgreSQL, or one export's peak memory.
import { execFile } from "node:child_process";
import { readFileSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { exportQuery } from "../../dist/lib/sql.js";
import { POSTGRES, startPostgres } from "../../test/support/postgres.js";
import { CLI, interleave, mapValues, median, timed } from "../measure.js";

const [what, count, extension = "csv"] = process.argv.slice(2);
const path = join(process.env.HAWSER_HOME, `export-${process.pid}.${extension}`);
const execute = promisify(execFile);

async function times() {
  const server = await startPostgres();
  try {
    await server.sql(`create table orders as select i::bigint as id, i % 9973 as customer, 'item ' || i % 5000 as item,
      (i % 100000 / 100.0)::numeric(10, 2) as total, i / 7.0::float8 as weight, i % 3 = 0 as paid,
      date '2024-01-01' + i % 365 as day, timestamptz '2024-01-01 00:00:00+00' + i * interval '1.5 s' as placed,
      case when i % 4 > 0 then 'Leave it at the door, number ' || i % 200 end as note
      from generate_series(1, ${Number(count)}) as i`);
    await server.sql("grant select on orders to app");
    await server.sql("vacuum analyze orders");
    const sql = "select * from orders";
    const psql = join(dirname(realpathSync(POSTGRES)), "psql");
    const ways = {
      psql: () => execute(psql, ["-X", server.url, "-c", `\\copy (${sql}) to '${path}' csv header`]),
      hawser: () => execute(process.execPath, [CLI, "sql", "--db", server.url, "--output", path, sql]),
    };
    const sample = (way) => timed(ways[way]).finally(() => rmSync(path, { force: true }));
    return mapValues(await interleave(Object.keys(ways), 5, sample), median);
  } finally {
    await server.stop();
  }
}

/** The largest peak among the descendants of a process, in MiB. Here those are the SQL helpers. */
function peakBelow(pid) {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
    const peakOf = (child) => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child}/status`, "utf8"))[1] / 1024;
    return Math.max(0, ...children.flatMap((child) => [peakOf(child), peakBelow(child)]));
  } catch {
    // The process has just ended.
    return 0;
  }
}

async function memory() {
  let helper = 0;
  const watching = setInterval(() => {
    helper = Math.max(helper, peakBelow(process.pid));
  }, 50);
  const sql = `select i, 'item ' || i % 9973 as item, i * 0.25::double as price from range(${Number(count)}) t(i)`;
  await exportQuery({ from: "duckdb::memory:", sql, path, timeoutMs: Infinity });
  clearInterval(watching);
  rmSync(path);
  return { owner: process.resourceUsage().maxRSS / 1024, helper };
}

console.log(JSON.stringify(await (what === "times" ? times() : memory())));
