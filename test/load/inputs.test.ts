// Each of these inputs once held the event loop for seconds, or for ever.
import { expect, test } from "vitest";
import { plan } from "../../src/exec/plan.js";
import { decodePattern } from "../../src/host/protocol.js";
import { JOB_METHODS } from "../../src/host/server/job-methods.js";
import { Shells } from "../../src/host/server/shells.js";
import { redactText } from "../../src/output/redact.js";
import { OutputWindow } from "../../src/output/window.js";
import { OutputPatterns } from "../../src/pipelines/workspace/files/outputs.js";
import { checkedPolicy } from "../../src/sandbox/policy.js";
import { namesIn } from "../../src/shell/full/reach.js";
import { parseName } from "../../src/sql/schema/names.js";
import { parseInput } from "../../src/tools/input.js";
import { checkSizes } from "../../src/tools/input-limits.js";
import { jobWriteTool } from "../../src/tools/jobs/job-write.js";

const many = (length, make) => Array.from({ length }, (_, at) => make(at));

test("many secrets, and long ones that overlap themselves, are found in one pass", () => {
  const secrets = many(10_000, (at) => `1x${at}.`);
  expect(redactText(`${"1x".repeat(500_000)}1x9999.!`, secrets).slice(-13)).toBe("1x[redacted]!");
  expect(redactText(`b${"a".repeat(1e6)}b`, ["a".repeat(200_000)])).toBe("b[redacted]b");
  const growing = ["one"];
  expect(redactText("one two", growing)).toBe("[redacted] two");
  growing.push("two");
  expect(redactText("one two", growing)).toBe("[redacted] [redacted]");
});

test("a glob in outputs does not backtrack", () => {
  const stars = new OutputPatterns([`${"*a".repeat(30)}b`]);
  expect([stars.covers("a".repeat(200)), stars.covers(`${"a".repeat(200)}b/file`)]).toEqual([false, true]);
  const folders = new OutputPatterns([`${"**/a/".repeat(30)}b`]);
  const deep = "a/".repeat(100);
  expect([folders.covers(deep), folders.reachesInto(deep), folders.covers(`${deep}b`)]).toEqual([false, true, true]);
});

test("blanks in a table's name, and a script of endless prefixes, are read quickly", () => {
  expect(parseName(`${" ".repeat(4000)}"`)).toBeUndefined();
  expect(parseName(" a b . c ").map(({ text }) => text)).toEqual(["a b", "c"]);
  expect(namesIn("a=if ".repeat(12_000))).toBeUndefined();
  expect(namesIn("a=if b=do work")).toContain("work");
});

test("a large result is cleaned over several turns of the event loop", async () => {
  const window = new OutputWindow(4e6);
  window.push(Buffer.from(`\x1b[1m${"é".repeat(500)}\r\n`.repeat(2000)));
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  const { head } = await window.endsInTurns();
  expect([hasTurned, head === window.ends().head]).toEqual([true, true]);
});

const long = "a".repeat(40_000);
const write = (input) => () => parseInput(jobWriteTool.inputSchema, { jobId: "j", ...input });
const undo = (paths) => () => checkSizes({ paths });
const sandbox =
  (option, cwd = "/") =>
  () =>
    checkedPolicy(option, cwd, "/");
const terminalJob = { plan: { tree: { terminal: {} } } };

test.each([
  ["10001 secrets", () => plan("true", { redact: many(10_001, String) })],
  ["280000 bytes in all", () => plan("true", { redact: many(7, () => long) })],
  ["(ENAMETOOLONG)", () => plan("true", { cwd: long })],
  ["untilText has 40000 characters", write({ untilText: long })],
  ["keys has 10001 entries", write({ keys: many(10_001, () => "a") })],
  ["more than 200 levels", write({ keys: "[".repeat(300) })],
  ["more than 100000 values", write({ keys: JSON.stringify(many(100_001, Number)) })],
  ["A path in paths has 40000 characters", undo([long])],
  ["12000 names", undo(many(6, () => "/a".repeat(1999)))],
  ["denyRead has 101 levels", sandbox({ filesystem: { denyRead: ["/a".repeat(101)] } })],
  ["directory has 101 levels", sandbox("workspace", "/a".repeat(101))],
  ["allowedDomains has 40000 characters", sandbox({ network: { allowedDomains: [long] } })],
  ["text to find has 40000 characters", () => decodePattern(long)],
  ["terminal has 1200000 characters", () => JOB_METHODS.write(terminalJob, { data: long.repeat(30) })],
  ["name has 40000 characters", () => new Shells(() => {}).open(long, {}, {})],
])("an input past its limit is refused: %s", (message, call) => {
  expect(call).toThrow(message);
});
