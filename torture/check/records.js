// Databases on the round's disk, read with the engines' own libraries.
import { existsSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";

/** From the ledger, unless another file is given. A missing file or table has no rows. */
export function readRows({ stage }, sql, path = `${stage.home}/ledger/ledger.db`) {
  if (!existsSync(path)) return [];
  const database = new DatabaseSync(path, { timeout: 5000 });
  try {
    const made = database.prepare("select 1 from sqlite_schema where name = ?").get(/from (\w+)/.exec(sql)[1]);
    return made ? database.prepare(sql).all() : [];
  } finally {
    database.close();
  }
}

export async function readNotes(round, { engine }) {
  const [sql, path] = ["select n from notes order by n", `${round.stage.disk}/data.${engine}`];
  if (engine === "sqlite") return readRows(round, sql, path).map(({ n }) => n);
  const instance = await (await import("@duckdb/node-api")).DuckDBInstance.create(path, { threads: "1" });
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(sql)).getRows().flat();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
