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
import { attempts } from "../../src/reconcile/attempts.js";
import { runs } from "../../src/reconcile/runs.js";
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

test("a repository's latest attempts and fleet are found by an index", async () => {
  const home = scratchFolder();
  using ledger = await Ledger.open(home);
  const table = new RecordTable(ledger, "attempts");
  const stored = [
    ["a", "kept", "/r", "f1"],
    ["b", "removed", "/r", null],
    ["c", "kept", "/r", null],
    ["d", "discarded", "/r", "f2"],
    ["e", "kept", "/other", "f3"],
  ];
  for (const [id, state, gitDir, fleet] of stored) await table.add(id, state, { gitDir, fleet });
  const rows = vi.spyOn(ledger, "rows");
  expect((await table.latestOf("/r", 2, false)).map(({ id }) => id)).toEqual(["b", "c"]);
  expect((await table.latestOf("/r", 2, true)).map(({ id }) => id)).toEqual(["a"]);
  const database = new DatabaseSync(`${home}/ledger/ledger.db`);
  onTestFinished(() => database.close());
  const plans = rows.mock.calls.map(([sql]) => database.prepare(`EXPLAIN QUERY PLAN ${sql}`).all("/r"));
  expect(plans.map((steps) => steps.map(({ detail }) => detail).join())).toEqual([
    "SEARCH attempts USING INDEX attempts_by_repository (<expr>=?)",
    "SEARCH attempts USING INDEX fleets_by_repository (<expr>=?)",
  ]);
});

test("the reconcile at a server's start reads no finished attempt or run", async () => {
  const home = scratchFolder();
  using ledger = await Ledger.open(home);
  ledger.run("INSERT INTO attempts VALUES ('finished', 'removed', 0, '{}'), ('unfinished', 'running', 0, '{}')");
  ledger.run("INSERT INTO runs VALUES ('finished', 'passed', 0, '{}'), ('unfinished', 'running', 0, '{}')");
  // Each record is invalid, and so is reported if it is read.
  async function idsRead(skipsHistory) {
    const ids = [];
    for (const kind of [attempts, runs])
      for await (const batch of kind.list({ home, skipsHistory, claimsOf: async () => [] }))
        if (Array.isArray(batch)) ids.push(...batch.map(({ subject }) => subject.id));
    return ids;
  }
  expect(await idsRead(false)).toEqual(["finished", "unfinished", "finished", "unfinished"]);
  expect(await idsRead(true)).toEqual(["unfinished", "unfinished"]);
});
