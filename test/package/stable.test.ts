// What programs and state folders rely on. Add to these freely. To change one, add a version and a migration.
import { readFileSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { getAttempt, runAttempt } from "../../src/entries/agents.js";
import { getRun, resumePipeline, runPipeline } from "../../src/entries/pipelines.js";
import { doing, git, newRepository, put } from "../support/agents.js";
import { COMMIT, newProject } from "../support/checkpoints.js";
import { keptJob } from "../support/jobs.js";
import { stateFiles } from "../support/outside.js";
import { newStore } from "../support/pipelines.js";
import { ROOT } from "../support/programs.js";

const ledger = () => new DatabaseSync(`${process.env.HAWSER_HOME}/ledger/ledger.db`);
const keysOf = (value) => Object.keys(value).sort().join(" ");

test("the exports", async () => {
  const entries = Object.entries(JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).exports).filter(
    ([, to]) => to.default,
  );
  const names = await Promise.all(
    entries.map(async ([path, to]) => [path, keysOf(await import(`${ROOT}${to.default}`))]),
  );
  expect(Object.fromEntries(names)).toMatchInlineSnapshot(`
    {
      ".": "HawserError configure createShell run start undo",
      "./agents": "HawserError compareAttempts diffAttempt discardAttempt getAttempt isWorktreeRegistered landAttempt listAttempts readTranscript resumeAttempt runAgent runAttempt runFleet startAgent startAttempt startFleet startResume stopAttempt waitForAttempt",
      "./ai-sdk": "createShellTool createTools",
      "./claude-agent-sdk": "createSpawner createTools",
      "./host": "HawserError connect",
      "./openai-agents": "createAgentShell createTools",
      "./pi": "createBashOperations createTools",
      "./pipelines": "HawserError cancelRun getRun listRuns pruneRuns readLogs resumePipeline runBranch runPatch runPipeline runWorker",
      "./sql": "HawserError exportQuery materialize open",
      "./tools": "HawserError createTools",
    }
  `);
});

test("what is written", async () => {
  const [repo, snapshots] = [newRepository(), newStore()];
  const { id } = await runAttempt({
    with: "claude",
    prompt: "go",
    repo,
    bin: doing(),
    setup: "touch x.log",
    keep: true,
  });
  await runPipeline({ repo, snapshots, steps: [{ name: "s", run: "touch n" }] }, { id: "r" });
  await keptJob();
  using database = ledger();
  const record = (from) => JSON.parse(database.prepare(`SELECT record FROM ${from}`).get().record);
  const columns = (table) =>
    database
      .prepare("SELECT name FROM pragma_table_info(?)")
      .all(table)
      .map(({ name }) => name)
      .join(" ");
  const [plan, task, ref] = [
    record("run_parts WHERE name = ''"),
    record("run_parts WHERE name = 's'"),
    git(snapshots, "for-each-ref", "--format=%(refname)"),
  ];
  const handedOver = stateFiles().find((path) => path.includes("/handed-over/"));
  const json = (path) => keysOf(JSON.parse(readFileSync(path, "utf8")));
  expect({
    version: database.prepare("PRAGMA user_version").get().user_version,
    tables: ["leases", "attempts", "runs", "run_parts"].map(columns),
    attempt: keysOf(record("attempts")),
    baseline: json(`${repo}/.git/worktrees/${id}/hawser-baseline.json`),
    run: [record("runs"), plan, plan.source, plan.stages[0], task, task.attempts[0], task.state].map(keysOf),
    snapshot: [
      ref.replace(/-\w+\/\w+\/1\/\w+$/, "-NONCE/TASK/ATTEMPT/COMMIT"),
      git(snapshots, "ls-tree", "--name-only", ref).replaceAll("\n", " "),
    ],
    handedOver: json(handedOver),
  }).toMatchInlineSnapshot(`
    {
      "attempt": "agent answer base branch costUsd createdAt durationMs ending error gitDir id owner port prompt reasons repo runs savedRef sessionId settings state updatedAt usage version worktree",
      "baseline": "copied stamps version",
      "handedOver": "containment marker processes version",
      "run": [
        "createdAt cutOff id owner repo runKey state temporal updatedAt version warnings",
        "createdAt id retry source stages version workerTimeoutMs",
        "checkoutTimeoutMs env installTimeoutMs ref repo runKey snapshots",
        "env name outputs retry timeoutMs work",
        "attempts changed ended error name state",
        "costUsd durationMs error exitCode number output phase rebuilt startedAt warnings worker",
        "base checkout commit dispensable emptyFolders files filters metadata outputPaths outputs ref snapshot unsaved version work",
      ],
      "snapshot": [
        "refs/hawser/snapshots/v2/r-NONCE/TASK/ATTEMPT/COMMIT",
        "base files metadata outputs state.json work",
      ],
      "tables": [
        "id kind label ref source tree client host supervisor trees created_ms failure reason",
        "id state revision record",
        "id state revision record",
        "run name record",
      ],
      "version": 3,
    }
  `);
});

test("a ledger of version 3 opens whole", async () => {
  put(process.env.HAWSER_HOME, { "ledger/ledger.db": "" });
  using database = ledger();
  database.exec(readFileSync(`${import.meta.dirname}/ledger-3.sql`, "utf8"));
  expect(await getAttempt("a")).toMatchObject({ state: "removed", answer: "done", costUsd: 0.25, sessionId: "s1" });
  const run = await getRun("r");
  expect(run).toMatchObject({
    status: "failed",
    changed: true,
    steps: [{ status: "passed" }, { attempts: [{ output: expect.stringMatching(/^no\n/) }] }],
  });
  expect(await resumePipeline("r")).toEqual(run);
});

test("the files and fields of a checkpoint", async () => {
  const project = newProject(`printf 1 > a; chmod 644 a; ${COMMIT}`);
  const stores = `${process.env.HAWSER_HOME}/checkpoints-v1`;
  const { output } = await project.run(`printf 2 > a; cd ${stores}/*/running/*; echo *.index *.json owner*`);
  const files = stateFiles(stores);
  const read = (part) =>
    readFileSync(
      files.find((path) => path.includes(part)),
      "latin1",
    );
  const record = JSON.parse(read("/records/"));
  const general = (text) => text.replace(record.startedAt, "TIME").replaceAll(record.id, "ID");
  expect(files.map((path) => general(path.slice(stores.length).replace(/^\/\w{24}\//, "PROJECT/"))).sort()).toEqual([
    "/ids/ID",
    "/pruned",
    "PROJECT/clock",
    "PROJECT/digest.json",
    "PROJECT/index",
    "PROJECT/objects/6/6b86b273ff34fce19d6b804eff5a3f5747ada4ea",
    "PROJECT/objects/d/d4735e3a265e16eee03f59718b9b5d03019c07d8",
    "PROJECT/project",
    "PROJECT/records/TIME-ID.json",
    "PROJECT/scan.json",
    "PROJECT/usage",
  ]);
  expect(general(output.text)).toBe("ID.index ID.json owner-is-alive\n");
  expect([
    record.version,
    ...[record, record.headBefore, record.differences[0], record.differences[0].before].map(keysOf),
  ]).toEqual([
    1,
    "command differences headAfter headBefore id isIncomplete isShared marker startedAt version",
    "branch commit",
    "after before path",
    "bornMs content gid ino kind mode size uid",
  ]);
  expect(read("/index").split("\0")).toEqual([
    expect.stringMatching(/^hawser-index 1 \w+ \d+$/),
    expect.stringMatching(/^\d+ \d+ folder \d+ \d+ \d+ 0 \d+ {3}\t$/),
    expect.stringMatching(/^\d+ -1 folder \d+ \d+ \d+ 0 \d+ git p \t\.git$/),
    expect.stringMatching(/^\d+ \d+ file 420 \d+ \d+ 1 \d+ {3}d4735e3a265e16eee03f59718b9b5d03019c07d8\ta$/),
    "",
  ]);
});
