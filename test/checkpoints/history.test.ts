// An undo must not list or read the whole history, and must still find what a version without a digest has stored.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { expect, onTestFinished, test, vi } from "vitest";
import { historyOf, lastToUndo, leftByInterruptedUndos } from "../../src/checkpoints/history.js";
import { prune } from "../../src/checkpoints/store/prune.js";
import { Store } from "../../src/checkpoints/store/store.js";
import { undo } from "../../src/entries/index.js";
import { newProject } from "../support/checkpoints.js";
import { newKit } from "../tools/kit.js";

const storeOf = ({ cwd }) => new Store(process.env.HAWSER_HOME, fs.realpathSync(cwd));

/** Writes records as the first release did, with no link and no digest. */
function addOldRecords(store, count, startedAt, fields = {}) {
  return Array.from({ length: count }, (_, at) => {
    const record = { version: 1, id: `r${startedAt + at}`, startedAt: startedAt + at, differences: [], ...fields };
    fs.writeFileSync(`${store.folder}/records/${record.startedAt}-${record.id}.json`, JSON.stringify(record));
    return record.id;
  });
}

/** Returns a function that counts the listings and the reads of records. */
function watchReads() {
  const spies = [vi.spyOn(fs, "readdirSync"), vi.spyOn(fs, "readFileSync")];
  syncBuiltinESMExports();
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
    syncBuiltinESMExports();
  });
  const count = (spy, pattern) => spy.mock.calls.filter(([path]) => pattern.test(String(path))).length;
  return () => ({ listings: count(spies[0], /\/records$/), reads: count(spies[1], /\/records\//) });
}

test("an undo lists no records, by an id, without one, or as a tool", async () => {
  const project = newProject("echo 0 > a");
  const { shell, call } = await newKit({ cwd: project.cwd, checkpoint: true });
  await project.run("echo 1 > a");
  const store = storeOf(project);
  addOldRecords(store, 300, Date.now() - 60_000);
  const { checkpoint } = await project.run("echo 2 > a");
  await shell("echo 3 > a");
  const counts = watchReads();
  await call("undo");
  expect((await call("undo")).error.code).toBe("CHECKPOINT_NOT_FOUND");
  expect((await lastToUndo(store)).id).toBe(checkpoint);
  await undo(checkpoint);
  expect([project.read("a"), counts().listings]).toEqual(["1\n", 0]);
  expect(counts().reads).toBeGreaterThan(0);
  expect(counts().reads).toBeLessThan(30);
});

test("records without a link or a digest are listed in order, undone, and pruned with the links", async () => {
  const project = newProject("echo 0 > a");
  const { checkpoint } = await project.run("echo 1 > a");
  const store = storeOf(project);
  const link = `${store.folder}/../ids/${checkpoint}`;
  const record = JSON.parse(fs.readFileSync(store.findRecord(checkpoint).path, "utf8"));
  fs.rmSync(link);
  await new Promise((resolve) => setTimeout(resolve, 20));
  const interrupted = { interrupted: "dated", undoes: { id: checkpoint }, differences: [{ path: "left" }] };
  const later = [
    ...addOldRecords(store, 1, record.startedAt + 1, interrupted),
    ...addOldRecords(store, 250, record.startedAt + 2),
  ];
  const ids = [];
  for await (const past of historyOf(store)) ids.unshift(past.record.id);
  expect(ids).toEqual([checkpoint, ...later]);

  expect(leftByInterruptedUndos(store, record)).toEqual([{ path: "left" }]);
  store.addRecord({ ...record, ...interrupted, id: "again", startedAt: record.startedAt + 300 });
  const counts = watchReads();
  expect([leftByInterruptedUndos(store, record).length, counts()]).toEqual([2, { listings: 0, reads: 2 }]);

  const redo = (await undo(checkpoint)).checkpoint;
  expect([project.read("a"), fs.existsSync(`${store.folder}/../ids/${redo}`)]).toEqual(["0\n", true]);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 30 * 24 * 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  await prune(store.home);
  expect(fs.readdirSync(`${store.home}/checkpoints-v1/ids`)).toEqual([]);
});

test("a record that an earlier version adds within the same tick of the clock is the one to undo", async () => {
  const { statSync } = fs;
  const tick = (ms) => Math.floor(ms / 2000) * 2000;
  const coarse = vi.spyOn(fs, "statSync").mockImplementation((path, options) => {
    const status = statSync(path, options);
    const isRecords = status && String(path).endsWith("/records");
    return isRecords ? Object.assign(status, { ctimeMs: tick(status.ctimeMs), mtimeMs: tick(status.mtimeMs) }) : status;
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    coarse.mockRestore();
    syncBuiltinESMExports();
  });
  const project = newProject("echo 0 > a");
  await project.run("echo 1 > a");
  const store = storeOf(project);
  const [id] = addOldRecords(store, 1, Date.now() + 1, { differences: [{ path: "a" }] });
  expect((await lastToUndo(store)).id).toBe(id);
});
