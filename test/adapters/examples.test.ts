import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { isAlive, scratchFolder } from "../support/outside.js";
import { startProcess } from "../support/owner.js";
import { ROOT } from "../support/programs.js";

const SLOW = { timeout: 90_000 };
const EXAMPLES = [
  ["pi.js", /still running in the background.*the server lives\n/s],
  ["openai-agents.js", /still running in the background.*the server lives/s],
  ["ai-sdk.js", /still running in the background.*the server lives\n/s],
  ["claude-agent-sdk.js", /stderr: starting the server/],
];

test.each([[[]], [["--exactOptionalPropertyTypes"]]])(
  "the adapters and the examples fit the frameworks' own types %j",
  SLOW,
  async (flags) => {
    const tsc = [process.execPath, `${ROOT}node_modules/typescript/bin/tsc`, "-p", `${ROOT}test/adapters`];
    expect(await startProcess([...tsc, ...flags]).ended).toMatchObject({ stdout: "", code: 0 });
  },
);

test.each(EXAMPLES)("examples/%s runs with no key, and leaves nothing behind", SLOW, async (name, expected) => {
  const env = { PATH: process.env.PATH, HOME: scratchFolder(), HAWSER_HOME: process.env.HAWSER_HOME };
  const { code, stdout, stderr } = await startProcess([process.execPath, `${ROOT}examples/${name}`], { env }).ended;
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toMatch(expected);
  expect(isAlive(Number(/pid (\d+)/.exec(stdout)[1]))).toBe(false);
});

test("the Claude Code CLI is not installed with its SDK", () => {
  expect(
    readdirSync(`${ROOT}test/frameworks/node_modules/@anthropic-ai`).filter((name) => name.startsWith("claude")),
  ).toEqual(["claude-agent-sdk"]);
});
