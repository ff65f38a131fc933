// Local databases, and their helpers seen from outside.
import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, readdirSync, readlinkSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { open } from "../../src/entries/sql.js";
import { descendantsOf, scratchFolder } from "./outside.js";

/** Runs for hours, and stops when it is interrupted. */
export const ENDLESS = {
  duckdb: "select sum(range % 7) from range(1000000000000)",
  sqlite: "with recursive c(n) as (select 0 union all select n + 1 from c) select sum(n % 7) from c",
};

export const helperPids = (owner = process.pid) =>
  descendantsOf(owner).flatMap(({ pid, command }) => (command === "hawser-sql" ? [pid] : []));

export function openFilesOf(pid) {
  return readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return [readlinkSync(`/proc/${pid}/fd/${fd}`)];
    } catch {
      return [];
    }
  });
}

export async function database(url, options = {}) {
  const db = await open(url, options);
  onTestFinished(() => db.close());
  return db;
}

/** A file with the table `t`, whose one row is 1. */
export async function databaseFile(engine) {
  const path = `${scratchFolder()}/data.${engine}`;
  await using db = await open(`${engine}:${path}`, { write: true });
  await db.query("create table t as select 1 as a");
  return { path, url: `${engine}:${path}` };
}

/** A DuckDB read that no interrupt stops: of a pipe whose writer says nothing. */
export function stuckRead() {
  const pipe = `${scratchFolder()}/pipe.csv`;
  execFileSync("mkfifo", [pipe]);
  const writer = openSync(pipe, constants.O_RDWR);
  onTestFinished(() => closeSync(writer));
  async function reader() {
    const find = () => helperPids().find((pid) => openFilesOf(pid).includes(pipe));
    await expect.poll(find).toBeDefined();
    return find();
  }
  return { sql: `select * from read_csv('${pipe}')`, reader };
}
