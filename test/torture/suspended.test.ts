import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { start } from "../../src/entries/index.js";
import { parentOf, scratchFolder, signal } from "../support/outside.js";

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
