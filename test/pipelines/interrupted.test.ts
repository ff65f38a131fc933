// However a step ends, its work is available afterwards, and its workspace is removed only then.
import { existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { cancelRun, pruneRuns, resumePipeline, runBranch, runPatch, runPipeline } from "../../src/entries/pipelines.js";
import { doing, git, newRepository, put } from "../support/agents.js";
import { crash, hawser } from "../support/jobs.js";
import { failureOf, newMarker, parentOf, scratchFolder, signal, works } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";
import { FIXED_IDENTITY, newStore, newTally, workspacesIn } from "../support/pipelines.js";

const SLOW = { timeout: 90_000 };
const WORK = "echo kept >a.txt; git commit -qam mine; echo work$HAWSER_ATTEMPT >new";
const added = async (id, options) => (await runPatch(id, { step: "fix", ...options })).toString().match(/^\+\w+/gm);

/** Run `r`, whose agent has done its work and hangs in its first attempt. */
async function hanging(more = {}) {
  const [repo, marker, folder] = [newRepository(), newMarker(), scratchFolder()];
  const bin = doing(`${WORK}; [ $HAWSER_ATTEMPT -gt 1 ] || ${marker.sleep}`);
  const steps = [{ name: "fix", agent: { with: "claude", prompt: "fix", bin }, retries: 0 }];
  put(folder, { "p.yaml": JSON.stringify({ repo, env: FIXED_IDENTITY, steps, ...more }) });
  const owner = startProcess([process.execPath, CLI, "pipeline", "run", `${folder}/p.yaml`, "--id", "r"]);
  await expect.poll(marker.pids, SLOW).toHaveLength(1);
  return { repo, owner, marker };
}

test.each([
  ["the run is cancelled", () => cancelRun("r")],
  ["its owner gets SIGTERM", ({ owner }) => owner.kill("SIGTERM")],
  ["its owner is killed", ({ owner }) => owner.kill("SIGKILL")],
  ["its keeper is killed", ({ marker }) => signal(parentOf(parentOf(marker.pids()[0])), "SIGKILL")],
])("a step's work is kept when %s, and the workspace goes by itself", SLOW, async (_, interrupt) => {
  const run = await hanging();
  await interrupt(run);
  await run.owner.ended;
  await expect.poll(workspacesIn, SLOW).toEqual([]);
  expect(await added("r")).toEqual(["+kept", "+work1"]);
  await runBranch("r", "out", { step: "fix" });
  expect(git(run.repo, "log", "--format=%s", "main..out")).toBe("The changes of pipeline run r\nmine");
});

test.each([
  ["diff", () => added("r")],
  ["reconcile", () => hawser(["reconcile"])],
  ["resume", () => resumePipeline("r")],
])("after a total crash, %s saves the work before the workspace goes", SLOW, async (_, next) => {
  const { owner, marker } = await hanging({ snapshots: newStore() });
  await crash(owner);
  for (const pid of marker.pids()) signal(pid, "SIGKILL");
  expect(workspacesIn()).toHaveLength(1);
  await next();
  expect([workspacesIn(), await added("r", { attempt: 1 })]).toEqual([[], ["+kept", "+work1"]]);
});

test("each attempt's work is available until the run is pruned", SLOW, async () => {
  const snapshots = newStore();
  const { owner } = await hanging({ snapshots });
  owner.kill("SIGKILL");
  await owner.ended;
  expect((await resumePipeline("r")).status).toBe("passed");
  const { stdout } = await hawser(["pipeline", "diff", "--step", "fix", "--attempt", "1", "r"]);
  expect([await added("r"), stdout.match(/^\+\w+/gm)]).toEqual([
    ["+kept", "+work2"],
    ["+kept", "+work1"],
  ]);
  expect((await failureOf(added("r", { attempt: 3 }))).message).toMatch(/These attempts did: 1, 2\./);
  await pruneRuns({ ids: ["r"] });
  expect([git(snapshots, "for-each-ref"), workspacesIn()]).toEqual(["", []]);
});

test.each([
  ["it removes .git", "rm -rf .git", "WORKSPACE_LOST"],
  ["it breaks git", "echo junk >.git/index; echo '[' >.git/config; exit 1", "COMMAND_FAILED"],
  ["it removes git's history", "rm -rf .git/objects/pack; exit 1", "COMMAND_FAILED"],
  ["it is killed", "kill -9 $$", "MACHINE_FAULT"],
  ["it is told to stop", "kill $$; sleep 60", "STEP_STOPPED"],
  ["the store is gone", "rm -rf $STORE", "SNAPSHOT_FAILED"],
])("a step's work is kept when %s", SLOW, async (_, end, code) => {
  const snapshots = newStore();
  const steps = [{ name: "fix", run: `${WORK}; ${end}`, retries: 0 }];
  const { id, error } = await runPipeline({
    repo: newRepository(),
    snapshots,
    env: { ...FIXED_IDENTITY, STORE: snapshots },
    steps,
  });
  expect([error.code, await added(id), workspacesIn()]).toEqual([code, ["+kept", "+work1"], []]);
});

test("work that cannot be saved keeps its workspace, until it can be saved or the run is pruned", SLOW, async () => {
  const [home, tally] = [process.env.HAWSER_HOME, newTally()];
  put(home, { pipelines: "a file in the way of the store" });
  const start = (end) =>
    runPipeline({
      repo: newRepository(),
      env: FIXED_IDENTITY,
      steps: [{ name: "fix", run: `${tally.mark("at")}; ${WORK}; ${end}`, continueOnError: true }],
    });
  const [one, other] = [await start("true"), await start("false")];
  expect([other.status, other.steps[0].tolerated]).toEqual(["failed", undefined]);
  expect([one.error.code, one.warnings.at(-1).code, existsSync(`${tally.places("at")[0]}/new`)]).toEqual([
    "SNAPSHOT_FAILED",
    "WORK_NOT_SAVED",
    true,
  ]);
  expect((await failureOf(added(one.id))).message).toContain(tally.places("at")[0]);
  rmSync(`${home}/pipelines`);
  await pruneRuns({ ids: [other.id] });
  expect([await added(one.id), workspacesIn()]).toEqual([["+kept", "+work1"], []]);
});

const AS_ANY_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"];
test.runIf(works(...AS_ANY_USER))(
  "an untracked file that cannot be read is named, and the rest is saved",
  SLOW,
  async () => {
    const folder = scratchFolder();
    const steps = [{ name: "fix", run: `${WORK}; mkdir closed; touch closed/f locked; chmod 000 closed locked` }];
    put(folder, { "p.yaml": JSON.stringify({ repo: newRepository(), env: FIXED_IDENTITY, steps }) });
    const argv = [...AS_ANY_USER, process.execPath, CLI, "pipeline", "run", `${folder}/p.yaml`, "--id", "r", "--json"];
    expect(JSON.parse((await startProcess(argv).ended).stdout)).toMatchObject({
      status: "passed",
      warnings: [{ code: "WORK_NOT_SAVED", message: expect.stringContaining(": closed/, locked.") }],
    });
    expect([await added("r"), workspacesIn()]).toEqual([["+kept", "+work1"], []]);
  },
);

test.runIf(works(...AS_ANY_USER))(
  "a read-only folder is rebuilt, and a tracked one that cannot be read costs no work",
  SLOW,
  async () => {
    const folder = scratchFolder();
    const steps = [
      { name: "swap", run: "chmod 755 v; rm v/a; touch v/b; chmod 555 v" },
      {
        name: "fix",
        run: `[ $HAWSER_ATTEMPT = 2 ] || exit; stat -c %a v; ls v; ${WORK}; chmod 000 src; exit 3`,
        retryOn: ["COMMAND_FAILED"],
        retries: 1,
      },
    ];
    put(folder, {
      "p.yaml": JSON.stringify({
        repo: newRepository(),
        env: FIXED_IDENTITY,
        install: "mkdir -p v; touch v/a; chmod 555 v",
        steps,
      }),
    });
    const argv = [...AS_ANY_USER, process.execPath, CLI, "pipeline", "run", `${folder}/p.yaml`, "--id", "r", "--json"];
    const { steps: results } = JSON.parse((await startProcess(argv).ended).stdout);
    expect(results[1].attempts[1]).toMatchObject({ exitCode: 3, output: expect.stringMatching(/^555\nb\n/) });
    expect([await added("r"), workspacesIn()]).toEqual([["+kept", "+work2"], []]);
  },
);
