// Assertion 2: bystanders are untouched, and no work is lost.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { untilNone } from "../clock.js";
import { startOwner } from "../owner/handle.js";
import { processes } from "../proc.js";
import { reaches } from "./causes.js";
import { files } from "./left.js";
import { readNotes, readRows } from "./records.js";
import { checkResult } from "./results.js";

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
  for (const work of round.plan.works) await { local, attempt, pipeline, hosted }[work.kind]?.(round, work);
  if (round.plan.works.some((work) => round.stage.marks(work, "incomplete").length > 0)) {
    round.fail(2, "a pipeline's step ran without exactly the changes of those before it");
  }
}

/** A detached job that has started runs to its end, whatever happens to its client. */
function hosted(round, work) {
  if (work.name !== "detached" || work.ending === "timeout") return;
  if (round.owner.heard("detached", work).length + round.stage.marks(work, "pids").length === 0) return;
  const harms = (fault) =>
    fault.action === "kill" && reaches({ ...fault, victims: fault.victims.filter((one) => one !== "owner") }, work);
  if (round.landed.some(harms) || round.starved()) return;
  if (round.killed("owner")) round.notes.add("a detached job outlived its killed client");
  if (round.stage.marks(work, "finished").length === 0) round.fail(2, "a detached job did not run to its end");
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
  const registered = stage.git(stage.repoOf(work), "worktree", "list").split("\n").length - 1;
  if (id && !SETTLED.includes(state)) fail(1, `the attempt is still ${state}`);
  if (state !== "kept" && folders.length + (state === "lost" ? 0 : registered) > 0) {
    fail(1, `a worktree is left of an attempt that is ${state}`);
  }
  if (state === "kept" && work.edit === "none" && round.landed.length === 0) fail(1, "an empty worktree was kept");
  const [worktree] = stage.marks(work, "edited");
  if (!worktree || (state === "kept" && holds(`${worktree}/work.txt`, "precious\n"))) return;
  const committed = stage.git(stage.repoOf(work), "log", "--patch", `--branches=hawser-${id}*`, "-1", "--", "work.txt");
  if (!committed.endsWith("+precious")) fail(2, `the agent's work is lost, and the attempt is ${state}`);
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
  else checkResult(round, work, owner.reports.get(work.id));
  const repeated = stage.marks(work, "ran").filter((step, at) => at >= before.length && passed.includes(step));
  if (repeated.length > 0) fail(2, `the finished step ${repeated} ran again`);
  const left = await untilNone(3000, () =>
    [...round.ours().keys(), ...files(round)].filter((one) => !known.includes(one)),
  );
  if (left.length > 0) fail(1, `after the resume, these are left: ${left}`);
}
