import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { listRuns, runPipeline } from "../../src/entries/pipelines.js";
import { readPipeline } from "../../src/pipelines/definition/file.js";
import { planRun } from "../../src/pipelines/definition/plan.js";
import { jsonSchema } from "../../src/pipelines/definition/schema.js";
import { put } from "../support/agents.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { ROOT } from "../support/programs.js";

const GOOD = "repo: ../app\nref: 1.10\nenv: { PORT: 080 }\nsteps:\n  - name: a\n    run: true\n    retries: 2\n";
function file(text, folder = scratchFolder()) {
  put(folder, { "ci/p.yaml": text });
  return `${folder}/ci/p.yaml`;
}

test.each([
  ["as it is", GOOD],
  ["with a BOM and CRLF", `\ufeff${GOOD.replaceAll("\n", "\r\n")}`],
  ["with blank lines and other letter case", GOOD.replace("steps", "\n\nSteps").replace("run", "RUN")],
  ["with an anchor", GOOD.replace("retries: 2", "<<: &more { retries: 2 }")],
])("a file %s has its values as typed, and its paths from where it is", async (_, text) => {
  const folder = scratchFolder();
  expect(await readPipeline(file(text, folder))).toEqual({
    repo: `${folder}/app`,
    ref: "1.10",
    env: { PORT: "080" },
    steps: [{ name: "a", run: "true", retries: 2 }],
  });
});

test.each(
  [
    [`${GOOD}    timout: 1m`, /line 8: steps\[0\].timout is unknown. Did you mean timeout\?/],
    [`${GOOD}    timeout: 60`, /line 8: .* needs a unit/],
    [`${GOOD}    retryOn: [WORKSPACE_LOTS]`, /line 8: .*Did you mean WORKSPACE_LOST\?/],
    [`${GOOD}    outputs: dist`, /line 8: .* must be a list/],
    [`${GOOD}    outputs:\n      - dist\n      - ../x`, /line 10: .* inside the workspace/],
    [`${GOOD}    agent: { with: claud, prompt: p }`, /line 8: .*Did you mean claude\?/],
    [`${GOOD}    agent: { with: claude, prompt: p }`, /line 5: .* has both run and agent/],
    [`${GOOD}  - name: b\n    command: x`, /line 9: .*Did you mean run\?/],
    [`${GOOD}  - parallel:\n    - name: a\n      run: x`, /line 9: .* also the name of an earlier step/],
    [`${GOOD}  - name: b\n    agent: { with: command, prompt: p }`, /line 9: .* needs bin/],
    [`${GOOD}  - name: b\n    agent: { with: acp, bin: a, prompt: p, allowedTools: [Task] }`, /line 9: .* rule "Task"/],
    [`${GOOD}  - name: b\n    agent: { with: codex, prompt: p, maxTurns: 1 }`, /line 9: .* is not supported by codex/],
    [`${GOOD}  - name: b\n    run: ! grep x y`, /line 9: .*quotes/],
    [`${GOOD}  - name: b\n    run: [ -f x ]`, /line 9: .*quotes/],
    [`${GOOD}    cwd: ../x`, /line 8: .* inside the workspace/],
    [`${GOOD}    always: maybe`, /line 8: .* must be true or false/],
    [`${GOOD}    continue-on-error: true`, /line 8: .*Did you mean continueOnError\?/],
    [`${GOOD}    repair: { rounds: 2 }`, /line 8: .* needs exactly one of agent and run/],
    [`${GOOD}    repair: { agent: claud }`, /line 8: .*Did you mean claude\?/],
    [`${GOOD}    repair: { run: x, rounds: 0 }`, /line 8: .* must be at least 1/],
    [`${GOOD}    repair: { run: x, sandbox: workspace }\nsandbox: read-only`, /line 8: .* can only narrow/],
    [`${GOOD}inputs: { BASH_ENV: {}, https_proxy: {}, a-b: {} }`, /BASH_ENV is a var.*\n.*proxy is a var.*\n.*letters/],
    [`${GOOD}inputs: { __proto__: {} }`, /line 8: .*__proto__/],
    [`${GOOD}inputs: { PORT: {} }`, /line 3: env.PORT is also an input/],
    [`${GOOD}inputs: { A: { defalt: 1 } }`, /line 8: .*Did you mean default\?/],
    [`${GOOD}inputs:\n  A:\n  B: { Description: why }`, /input A is missing.*\n.*B \(why\) is missing/],
    [
      `${GOOD}    repair: { agent: { with: claude, prompt: "\${{ inputs.B }}" } }\ninputs: { A: {} }`,
      /unknown input B/,
    ],
    [`${GOOD}\tinstall: x`, /line 8: .*not tabs/],
    [`${GOOD}  - name: b\n    run: echo a: b`, /line 9: .*single quotes/],
    [`${GOOD}  - name: b\n    run: *.sh`, /line 9: .*single quotes/],
    [`${GOOD}---\n`, /line 8: a second YAML document/],
    ["repo: .\nsteps:\n", /^[^\n]*line 2: steps is empty\.$/],
    [`${GOOD}Repo: x`, /line 8: repo is there twice/],
    [`${GOOD}token: { env: T }`, /line 8: token is for a repo URL/],
    [GOOD.replace("../app", "https://u:hunter2@host/app"), /line 1: repo cannot hold credentials/],
    ["", /repo is missing.*\n.*steps is missing/],
    [Buffer.from(`\ufeff${GOOD}`, "utf16le"), /UTF-8/],
    [`#${"x".repeat(5e6)}`, /limit of 4MiB/],
  ].map(([text, message]) => [message, text]),
)("before anything runs: %s", async (message, text) => {
  const error = await failureOf(runPipeline(file(text)));
  expect([error.code, error.message.includes("hunter2"), await listRuns()]).toEqual(["INVALID_OPTION", false, []]);
  expect(error.message).toMatch(message);
});

test("the library checks a definition and an id in the same way", async () => {
  const steps = [{ name: "a", run: "true" }];
  expect((await failureOf(runPipeline({ repo: ".", steps, instal: "x" }))).message).toBe(
    "instal is unknown. Did you mean install?",
  );
  expect((await failureOf(runPipeline({ repo: ".", steps }, { id: "../x" }))).code).toBe("INVALID_OPTION");
});

test("bad values of inputs are refused, and a pipeline without inputs has no placeholders", async () => {
  const prompt = `\${{ inputs.NAME }}`;
  const definition = { repo: ".", steps: [{ name: "a", agent: { with: "claude", prompt } }] };
  const refusal = async (inputs) =>
    (await failureOf(planRun({ ...definition, inputs: { NAME: {} } }, "r", inputs))).message;
  expect(await refusal({ NAME: "", NANE: "" })).toBe("The pipeline has no input NANE. Did you mean NAME?");
  expect(await refusal({ NAME: 1 })).toBe("The input NAME must be text.");
  expect(await refusal({ NAME: "\0" })).toMatch(/NUL/);
  expect(await refusal({ NAME: "x".repeat(70_000) })).toMatch(/over 64 KiB/);
  expect(await planRun(definition)).toMatchObject({ version: 1, stages: [{ work: { agent: { prompt } } }] });
  expect((await planRun({ repo: ".", steps: [{ name: "a", run: "true", cwd: "src" }] })).version).toBe(3);
});

test("the published schema is the one that is used (npm run schema)", () => {
  expect(JSON.parse(readFileSync(`${ROOT}pipeline.schema.json`, "utf8"))).toEqual(jsonSchema());
});
