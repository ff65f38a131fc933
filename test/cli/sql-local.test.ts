import { readdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { descendantsOf, isAlive, scratchFolder, signal, stateFiles } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

const start = (cwd, ...args) => startProcess([process.execPath, CLI, "sql", ...args], { cwd });
const json = async (cwd, ...args) => JSON.parse((await start(cwd, ...args).ended).stdout);

test("a CSV file is read with no set-up, and --into says how to query its copy", async () => {
  const cwd = scratchFolder();
  writeFileSync(`${cwd}/sales.csv`, "item,n\ntea,2\ntea,3\n");
  expect((await json(cwd, "select sum(n) from 'sales.csv'")).rows).toEqual([[5]]);
  const { stdout, stderr } = await start(cwd, "--format", "table", "--into", "sales", "from 'sales.csv'").ended;
  expect([stdout, stderr]).toEqual([expect.stringContaining("hawser sql --db duckdb:scratch.duckdb "), ""]);
  expect([readdirSync(cwd), stateFiles()]).toEqual([["sales.csv", "scratch.duckdb"], []]);
  const db = ["--db", "duckdb:scratch.duckdb"];
  const append = [...db, "--into", "sales", "--mode", "append", "from sales"];
  expect((await json(cwd, ...append, "--max-rows", "1")).error.code).toBe("TOO_LARGE");
  expect(await json(cwd, ...append)).toMatchObject({ table: "sales", rows: 2 });
  expect((await json(cwd, ...db, "select count(*) from sales")).rows).toEqual([[4]]);
});

test.for([
  [["--db", "sales.duckdb"], "write duckdb:sales.duckdb"],
  [["--db", "./x.sqlite"], "write sqlite:./x.sqlite"],
  [["--mode", "append"], "--mode needs --into"],
  [["--into", "duckdb:x"], "Give the file with --scratch"],
  [["--memory-limit", "5"], "--memory-limit must be at least"],
])("%j gets a hint", async ([args, hint]) => {
  expect((await json(scratchFolder(), ...args, "select 1")).error.message).toContain(hint);
});

test.for([
  ["the program", 130, { code: "ABORTED" }],
  ["its helper", 125, { code: "ENGINE_EXITED", exit: { engine: "duckdb", signal: "SIGKILL" }, stateLost: [] }],
])("a signal to %s ends it with the cause, and nothing left", async ([whom, exitCode, error]) => {
  const endless = "select 1; select count(*) from range(1000000000000000) t(i) where hash(i) = 1";
  const cli = start(scratchFolder(), "--json", endless);
  await expect.poll(() => cli.printed()).toContain("durationMs");
  await new Promise((resolve) => setTimeout(resolve, 300));
  const helper = descendantsOf(cli.pid).find(({ command }) => command.startsWith("hawser-sql")).pid;
  if (whom === "the program") cli.kill("SIGINT");
  else signal(helper, "SIGKILL");
  const { code, stdout } = await cli.ended;
  expect([code, JSON.parse(stdout).error, isAlive(helper), stateFiles()]).toMatchObject([exitCode, error, false, []]);
});
