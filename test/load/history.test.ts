// Ordinary work must not cost more when the state folder has a long history.

import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { expireTranscripts } from "../../src/agents/attempts/log/files.js";
import { pruneIfDue } from "../../src/checkpoints/store/prune.js";
import { Store } from "../../src/checkpoints/store/store.js";
import { Census } from "../../src/core/census.js";
import { FLEET } from "../../src/ledger/connection.js";
import { Ledger } from "../../src/ledger/ledger.js";
import { inOtherStates, RecordTable } from "../../src/ledger/records.js";
import { scratchFolder } from "../support/outside.js";

function put(path, text = "") {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

test("owners share a census, which ends with its skips, at the quota, or when it is damaged", () => {
  const folder = `${scratchFolder()}/kept`;
  const admits = (bytes) => new Census(folder).admits(bytes, 100);
  expect(admits(0)).toBe(false);
  new Census(folder).record(150, 50);
  expect([admits(30), admits(30), admits(20), admits(0), admits(0)]).toEqual([true, false, true, true, false]);
  writeFileSync(`${folder}.census-v1`, "{");
  expect(admits(0)).toBe(false);
  new Census(folder).record(49, 0);
  expect(readdirSync(dirname(folder))).toEqual([]);
});

test("many transcripts are not all measured for each new one, and still expire", async () => {
  const home = scratchFolder();
  const part = (n) => `${home}/transcripts-v1/a${n}/1.jsonl`;
  for (let n = 0; n < 50; n++) put(part(n));
  const hasOldOne = [];
  for (let n = 0; n < 3; n++) {
    await expireTranscripts({ home, list: () => [] }, { maxBytes: 1, quotaBytes: 100, maxAgeMs: 1e6 });
    hasOldOne.push(existsSync(part(0)));
    if (n === 0) utimesSync(part(0), 0, 0);
  }
  expect(hasOldOne).toEqual([true, true, false]);
});

test("the stores of many projects are not all added up for each checkpoint", async () => {
  const home = scratchFolder();
  const stores = Array.from({ length: 100 }, (_, n) => new Store(home, `/project${n}`));
  for (const { folder, project } of stores) put(`${folder}/project`, project);
  put(`${home}/checkpoints-v1/pruned`);
  const all = vi.spyOn(Store, "all");
  onTestFinished(() => all.mockRestore());
  for (let n = 0; n < 4; n++) await pruneIfDue(Object.assign(stores[0], { addedBytes: 1 }));
  expect(all).toHaveBeenCalledTimes(2);
});

test("the ledger finds unfinished work and fleets without reading every record", async () => {
  const home = scratchFolder();
  using ledger = await Ledger.open(home);
  const table = new RecordTable(ledger, "attempts");
  const states = { d: "running", a: "removed", c: "kept", b: "running" };
  for (const [id, state] of Object.entries(states)) await table.add(id, state, { fleet: id === "c" ? null : "f1" });
  ledger.run("INSERT INTO attempts VALUES ('e', 'removed', 0, 'not JSON')");
  expect((await table.list(["removed"])).map(({ id }) => id)).toEqual(["d", "c", "b"]);
  expect((await table.inFleets("f")).map(({ id }) => id)).toEqual(["d", "a", "b"]);
  const conditions = [
    ["attempts", inOtherStates("attempts")],
    ["runs", inOtherStates("runs")],
    ["attempts", `${FLEET} >= ? AND ${FLEET} < 'g'`],
  ];
  const database = new DatabaseSync(`${home}/ledger/ledger.db`);
  onTestFinished(() => database.close());
  for (const [name, where] of conditions) {
    const steps = database.prepare(`EXPLAIN QUERY PLAN SELECT * FROM ${name} WHERE ${where} ORDER BY +rowid`).all("[]");
    expect(steps.map(({ detail }) => detail).join("\n")).not.toContain(`SCAN ${name}`);
  }
});
