import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { start } from "../../src/entries/index.js";
import { isAlive, parentOf, scratchFolder, signal } from "../support/outside.js";

test("a command with no timeout ends although its keeper and the launcher were both suspended", async () => {
  const cwd = scratchFolder();
  const job = start('echo "$PPID"; until [ -e go ]; do sleep 0.02; done; echo done', { cwd });
  await job.waitFor({ text: "\n" });
  const keeper = Number((await job.read()).text);
  signal(parentOf(keeper), "SIGSTOP");
  signal(keeper, "SIGSTOP");
  writeFileSync(`${cwd}/go`, "");
  expect(await job.result).toMatchObject({ ok: true, warnings: [], output: { text: `${keeper}\ndone\n` } });
});

test("a keeper that is suspended after its launcher's death still stops its tree, and exits", async () => {
  const job = start("trap '' TERM; echo $PPID $$; exec sleep 60", { graceMs: 500 });
  await job.waitFor({ text: "\n" });
  const [keeper, command] = (await job.read()).text.split(" ").map(Number);
  const launcher = parentOf(keeper);
  signal(launcher, "SIGKILL");
  await expect.poll(() => parentOf(keeper), { interval: 2 }).not.toBe(launcher);
  signal(keeper, "SIGSTOP");
  expect(await job.result).toMatchObject({ outcome: { kind: "lost" }, warnings: [{ code: "LAUNCHER_LOST" }] });
  await expect.poll(() => [keeper, command].filter(isAlive)).toEqual([]);
});
