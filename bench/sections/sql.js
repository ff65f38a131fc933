// Queries, on servers and in local engines.
import { inFreshOwner } from "../measure.js";
import { compare, table, verdict } from "../report.js";

export default {
  async leases() {
    const { killMs, orphansMs, selectMs, plainMs } = await inFreshOwner("leases");
    const times = [
      ["From SIGKILL to gone, median", killMs.median],
      ["The same, slowest", killMs.slowest],
      ["100 orphans gone, median", orphansMs.median],
      ["The same, slowest", orphansMs.slowest],
      ...Object.entries(selectMs).map(([name, ms]) => [`\`select 1\`, ${name}`, ms]),
      ...Object.entries(plainMs).map(([name, ms]) => [`\`/bin/true\`, ${name}`, ms]),
    ];
    table(
      "Leases, on PostgreSQL",
      ["", "ms"],
      times.map(([what, ms]) => [what, ms.toFixed(3)]),
    );
    verdict("A killed client's query is gone in under 250 ms", killMs.median < 250);
    verdict("100 orphans are gone within 2 s", orphansMs.slowest < 2000);
    verdict("A lease adds at most 1 ms", Math.max(selectMs["read-only"], selectMs.write) - selectMs.pg <= 1);
    const [alone, beside, look] = Object.values(plainMs);
    verdict(
      "A command with no lease pays under 5% beside one, and under 1% for the look",
      beside < 1.05 * alone && look < 0.01 * alone,
    );
  },
  async local() {
    for (const engine of ["duckdb", "sqlite"]) {
      const { one, aggregate, fetch, lateMs } = await inFreshOwner("local", engine);
      const rows = Object.entries({
        "`select 1`": one,
        "An aggregate over 10 million rows": aggregate,
        "Fetching 1 million rows": fetch,
      });
      const cells = rows.map(([work, { engine, hawser }]) => [
        work,
        engine.toFixed(3),
        hawser.toFixed(3),
        `${(hawser / engine).toFixed(2)}×`,
      ]);
      table(`Local SQL: ${engine}`, ["", "in process, ms", "hawser, ms", "ratio"], cells);
      verdict("`select 1` adds under 0.5 ms", one.hawser - one.engine < 0.5);
      verdict("The aggregate takes at most 1.1×", aggregate.hawser <= 1.1 * aggregate.engine);
      verdict("The fetch takes at most 2×", fetch.hawser <= 2 * fetch.engine);
      const late = `${lateMs.median.toFixed(1)} ms after its deadline, and at worst ${lateMs.slowest.toFixed(1)}`;
      verdict(`An interrupted query ends ${late}; the target is 100`, lateMs.slowest < 100);
    }
  },
  async schema() {
    for (const engine of ["duckdb", "sqlite", "postgres", "mariadb", "mysql"]) {
      const { times, largestBytes } = await inFreshOwner("schema", engine);
      const each = Object.entries(times).map(([way, ms]) => `${way} ${ms.toFixed(0)} ms`);
      const isFast = Math.max(...Object.values(times)) < 1000;
      verdict(`On 10,000 tables in ${engine}: ${each.join(", ")}; the target is 1000`, isFast);
      verdict(`The largest answer had ${largestBytes} bytes; the cap is 30720`, largestBytes <= 30_720);
    }
  },
  async materialize() {
    for (const engine of ["duckdb", "sqlite"]) {
      const times = await inFreshOwner("materialize", engine, "times", 1e6);
      compare(`Materializing 1 million rows from ${engine}`, times, "read", 2);
      const small = await inFreshOwner("materialize", engine, "memory", 1e6);
      const large = await inFreshOwner("materialize", engine, "memory", 1e7);
      const peaks = `${small.toFixed(0)} MiB, and ${large.toFixed(0)} MiB at ten times the rows`;
      verdict(`The owner's peak memory is ${peaks}; the target is within 10%`, large <= 1.1 * small);
    }
  },
  async export() {
    const times = await inFreshOwner("export", "times", 1e6);
    compare("Exporting 1 million rows from PostgreSQL to CSV, with the start-up", times, "psql", 2);
    for (const extension of ["csv", "parquet"]) {
      const small = await inFreshOwner("export", "memory", 1e6, extension);
      const large = await inFreshOwner("export", "memory", 1e7, extension);
      for (const who of ["owner", "helper"]) {
        const peaks = `${small[who].toFixed(0)} MiB, and ${large[who].toFixed(0)} MiB at ten times the rows`;
        const fact = `For .${extension}, the ${who}'s peak memory is ${peaks}; the target is within 25%`;
        verdict(fact, large[who] <= 1.25 * small[who]);
      }
    }
  },
  async script() {
    for (const engine of ["sqlite", "duckdb", "postgres", "mariadb", "mysql"]) {
      const times = await inFreshOwner("script", engine);
      compare(`A script of 15,000 inserts on ${engine}, with start-up`, times, "client", 10);
      verdict("The same holds for stdin and the library", Math.max(times.stdin, times.library) <= 10 * times.client);
    }
  },
};
