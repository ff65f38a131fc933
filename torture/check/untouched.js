// Assertion 2: bystanders are untouched, and no work is lost.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { untilNone } from "../clock.js";
import { startOwner } from "../owner/handle.js";
import { processes } from "../proc.js";
import { git } from "../stage.js";
import { files } from "./left.js";
import { readNotes, readRows } from "./records.js";

const SETTLED = ["kept", "removed", "failed", "lost"];
const holds = (path, bytes) => existsSync(path) && readFileSync(path).equals(Buffer.from(bytes));

export async function checkBystanders({ lane, bystanders, fail }) {
  const table = processes();
  for (const [pid, command] of bystanders.members) {
    if ((table.get(pid)?.state ?? "T") === "T") fail(2, `the bystander ${command?.slice(0, 30)} was ended or stopped`);
  }
  for (const [path, bytes] of bystanders.files) if (!holds(path, bytes)) fail(2, `${path} was changed or removed`);
  if ((await lane.postgres.running("as bystander")).includes(lane.query)) return;
  fail(2, "the bystander's query was ended");
  lane.query = undefined;
}

export async function checkWorkKept(round) {
  for (const work of round.plan.works) await { local, attempt, pipeline }[work.kind]?.(round, work);
  if (round.plan.works.some((work) => round.stage.marks(work, "incomplete").length > 0)) {
    round.fail(2, "a pipeline's step ran without exactly the changes of those before it");
  }
}

/** Each acknowledged write is there once. The one that was under way may be too. */
async function local(round, work) {
  const acknowledged = round.owner.heard("wrote", work).length;
  if (acknowledged === 0) return;
  const notes = await readNotes(round, work).catch(({ message }) => [message]);
  if (notes.length < acknowledged || notes.some((n, at) => n !== at)) {
    round.fail(2, `${acknowledged} writes were acknowledged, and the file has: ${notes}`);
  }
}

function attempt(round, work) {
  const { stage, fail } = round;
  const [{ id, state } = {}] = readRows(round, "select id, state from attempts");
  const folders = existsSync(`${stage.home}/worktrees`) ? readdirSync(`${stage.home}/worktrees`) : [];
  const registered = git(stage.repo, "worktree", "list").split("\n").length - 1;
  if (id && !SETTLED.includes(state)) fail(1, `the attempt is still ${state}`);
  if (state !== "kept" && folders.length + (state === "lost" ? 0 : registered) > 0) {
    fail(1, `a worktree is left of an attempt that is ${state}`);
  }
  if (state === "kept" && work.edit === "none" && round.landed.length === 0) fail(1, "an empty worktree was kept");
  const [worktree] = stage.marks(work, "edited");
  if (!worktree || (state === "kept" && holds(`${worktree}/work.txt`, "precious\n"))) return;
  const committed = spawnSync("git", ["show", `hawser-${id}:work.txt`], { cwd: stage.repo, encoding: "utf8" });
  if (committed.stdout !== "precious\n") fail(2, `the agent's work is lost, and the attempt is ${state}`);
}

/** A run with no verdict is resumed in peace. It must come to the planned one, and repeat no step that had passed. */
async function pipeline(round, work) {
  const { stage, fail } = round;
  const verdict = work.ending === "fail" ? "failed" : "passed";
  const passed = round.owner.heard("passed", work).map(({ step }) => step);
  const [run] = readRows(round, "select state from runs");
  const before = stage.marks(work, "ran");
  if (!run && before.length > 0) fail(2, "steps ran, and the run is not on record");
  if (!run || run.state === verdict || stage.marks(work, "starved").length > 0) return;

  round.notes.add("a pipeline was resumed");
  writeFileSync(`${stage.folderOf(work)}/resumed`, "");
  const known = [...round.ours().keys()];
  const owner = await startOwner(round, [{ ...work, ending: "exit", resumes: true }]);
  await round.outlast(owner);
  const { cause, message } = owner.reports.get(work.id) ?? { message: owner.stderr };
  if (cause !== verdict) fail(2, `a run that was ${run.state} was resumed, and is ${cause}: ${message}`);
  const repeated = stage.marks(work, "ran").filter((step, at) => at >= before.length && passed.includes(step));
  if (repeated.length > 0) fail(2, `the finished step ${repeated} ran again`);
  const left = await untilNone(3000, () =>
    [...round.ours().keys(), ...files(round)].filter((one) => !known.includes(one)),
  );
  if (left.length > 0) fail(1, `after the resume, these are left: ${left}`);
}
