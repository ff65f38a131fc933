// Assertion 5, for checkpoints: the listed changes, and the files after an undo, even one that was cut off.
import { appendFileSync, lstatSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { runHawser } from "./cli.js";

const projectOf = ({ stage }, work) => `${stage.folderOf(work)}/project`;

/** Each path's mode and contents. A `.git` folder is left out. */
export function snapshot(folder, prefix = "", found = new Map()) {
  for (const name of readdirSync(folder).filter((name) => name !== ".git")) {
    const path = `${folder}/${name}`;
    const stat = lstatSync(path);
    const read = stat.isSymbolicLink() ? readlinkSync : readFileSync;
    found.set(prefix + name, `${stat.mode.toString(8)} ${stat.isDirectory() ? "" : read(path, "latin1")}`);
    if (stat.isDirectory()) snapshot(path, `${prefix}${name}/`, found);
  }
  return found;
}

/** As sorted lines of `KIND PATH`. */
export function differences(before, after) {
  const kindOf = (path) => (!before.has(path) ? "added" : after.has(path) ? "modified" : "deleted");
  const paths = [...new Set([...before.keys(), ...after.keys()])];
  return paths.flatMap((path) => (before.get(path) === after.get(path) ? [] : `${kindOf(path)} ${path}`)).sort();
}

/** For each project, the files that an undo must lead back to. */
export function noteProjects(round) {
  const works = round.plan.works.filter(({ changes }) => changes);
  round.projects = new Map(works.map((work) => [work.id, snapshot(projectOf(round, work))]));
}

/** Between the command and its undo. The user then edits one file and adds another, and both must survive. */
export function checkChanges(round, work, { changes, warnings, cause }) {
  const [project, before] = [projectOf(round, work), round.projects.get(work.id)];
  const real = differences(before, snapshot(project));
  // A command that was stopped during its checkpoint never started, and has no list.
  const neverRan = round.stage.marks(work, "pids").length === 0;
  const listed = (changes ?? (neverRan ? [] : undefined))?.map(({ kind, path }) => `${kind} ${path}`).sort();
  const isExcused = !changes && warnings.includes("CHECKPOINT_FAILED") && round.landed.length > 0;
  if (!isExcused && `${listed}` !== `${real}`) {
    const wrong = listed && [...real, ...listed].filter((line) => real.includes(line) !== listed.includes(line));
    round.fail(
      5,
      `checkpoint (${cause} ${warnings}): the list of changes is wrong about ${wrong?.slice(0, 5) ?? "everything"}`,
    );
  }
  // Changes that could not be recorded are compared later, and would then include these.
  if (!changes) return;
  appendFileSync(`${project}/mine`, "edited later\n");
  writeFileSync(`${project}/a/later`, "made later\n");
  round.stage.give(`${project}/a/later`);
  const now = snapshot(project);
  for (const path of ["mine", "a/later"]) before.set(path, now.get(path));
}

const notUndone = (round, work) => differences(round.projects.get(work.id), snapshot(projectOf(round, work)));

export function checkUndone(round, work, { restored, changes }, expect) {
  if (!restored) return;
  expect("after the undo, these still differ", notUndone(round, work), []);
  if (changes) expect("the restored paths", restored.toSorted(), changes.map(({ path }) => path).sort());
}

/** After a kill or a failure, `hawser undo` must bring back every file, and keep the user's later work. */
export async function checkUndoable(round, work) {
  const left = notUndone(round, work);
  if (left.length === 0 || round.owner.reports.get(work.id)?.restored) return;
  const [{ checkpoint, changes } = {}] = round.owner.heard("changed", work);
  const wasCut = changes && `${changes.map(({ kind, path }) => `${kind} ${path}`).sort()}` !== `${left}`;
  round.notes.add(wasCut ? "an undo was cut off half way, and run again" : "a command was undone after a fault");
  const { ok, said } = await runHawser(
    round,
    "undo",
    "--cwd",
    projectOf(round, work),
    ...(checkpoint ? [checkpoint] : []),
  );
  const still = notUndone(round, work);
  if (!ok || still.length > 0)
    round.fail(5, `after hawser undo, ${still.length} files differ (${still.slice(0, 3)}): ${said}`);
}
