// ENGINE. Makes 10,000 tables, and prints the median time of each way to explore them, and the largest answer.
import { join } from "node:path";
import { createTools } from "hawser/tools";
import { interleave, mapValues, median, timed } from "../measure.js";

const TABLES = 10_000;
const SERVERS = {
  postgres: async () => (await import("../../test/support/postgres.js")).startPostgres(),
  mariadb: async () => (await import("../../test/support/mariadb.js")).startMariadb(),
  mysql: async () => (await import("../../test/support/mysql.js")).startMysql(),
};

const [engine] = process.argv.slice(2);
const server = await SERVERS[engine]?.();
try {
  const url = server?.url ?? `${engine}:${join(process.env.HAWSER_HOME, `tables-${process.pid}`)}`;
  await createTables(url);
  console.log(JSON.stringify(await measure(url)));
} finally {
  await server?.stop();
}

/** The local engines' own libraries make the tables, because that is not what is measured. */
async function createTables(url) {
  const statements = Array.from(
    { length: TABLES },
    (_, n) => `create table sales_${n} (id int primary key, item_${n} varchar(20), price float, day date)`,
  );
  const [path, script] = [url.slice(engine.length + 1), `begin; ${statements.join(";")}; commit`];
  if (engine === "duckdb") {
    const instance = await (await import("@duckdb/node-api")).DuckDBInstance.create(path);
    const connection = await instance.connect();
    await connection.run(script);
    connection.closeSync();
    instance.closeSync();
  } else if (engine === "sqlite") {
    const database = new (await import("@photostructure/sqlite")).DatabaseSync(path);
    database.exec(script);
    database.close();
  } else for (const statement of statements) await server.sql(statement);
}

async function measure(url) {
  const kit = await createTools({ databases: { d: url } });
  let largestBytes = 0;
  const call = (name, input, expected) => async () => {
    const { text } = await kit.tools.find((tool) => tool.name === name).execute({ db: "d", ...input });
    if (!text.includes(expected)) throw new Error(`${name} answered: ${text.slice(-500)}`);
    largestBytes = Math.max(largestBytes, Buffer.byteLength(text));
  };
  const ways = {
    list: call("sql_schema", {}, " names. Narrow"),
    search: call("sql_schema", { search: "item_9876" }, "sales_9876"),
    describe: call("sql_schema", { table: "sales_9876" }, "primary key (id)"),
    hint: call("sql", { sql: "select * from slaes_9876" }, "Did you mean sales_9876"),
  };
  try {
    await kit.tools.find(({ name }) => name === "sql").execute({ db: "d", sql: "select 1" });
    const firstList = await timed(ways.list);
    const times = mapValues(await interleave(Object.keys(ways), 3, (way) => timed(ways[way])), median);
    return { times: { "first list": firstList, ...times }, largestBytes };
  } finally {
    await kit.close();
  }
}
