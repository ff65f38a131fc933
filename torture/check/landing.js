// Assertion 5, for landings: the branch, the index and the files are all old or all new, and the user's work is there.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { startOwner } from "../owner/handle.js";
import { differences, snapshot } from "./projects.js";

const USERS_WORK = "A  staged\n M tracked\n?? untracked";
const tipOf = (repo) => readFileSync(`${repo}/.git/refs/heads/main`, "utf8").trim();

/** The agent's files, by path. A deleted one has no text. */
function agentsWork({ files }) {
  const added = Array.from({ length: files }, (_, at) => [`new-${at + 1}`, `${at + 1}\n`]);
  return new Map([["old", undefined], ["shared", "agent\n"], ["work.txt", "precious\n"], ...added]);
}

/** Returns whether the work has landed. */
export function checkOneWholeState({ lane, stage, fail }, work) {
  const repo = stage.repoOf(work);
  const [hasLanded, expected] = [tipOf(repo) !== tipOf(lane.repo), snapshot(lane.repo)];
  const wrong = (text) => fail(5, `the work has ${hasLanded ? "" : "not "}landed, and ${text}`);
  for (const [path, text] of hasLanded ? agentsWork(work) : []) {
    if (text) expected.set(path, `100644 ${text}`);
    else expected.delete(path);
  }
  const files = differences(expected, snapshot(repo));
  if (files.length > 0) wrong(`these files are wrong: ${files.slice(0, 5)}`);
  // With the files right, this shows that the index and the commit are right too.
  const status = stage.git(repo, "--no-optional-locks", "status", "--porcelain");
  if (status !== USERS_WORK) wrong(`git status says ${JSON.stringify(status.slice(0, 200))}`);
  const locks = ["index", "HEAD", "refs/heads/main"].filter((name) => existsSync(`${repo}/.git/${name}.lock`));
  if (locks.length > 0) wrong(`${locks} is still locked`);
  if (!hasLanded) return false;
  if (work.ending !== "exit") wrong(`the plan was "${work.ending}"`);
  if (`${stage.marks(work, "checked")}` !== "agent,committed" && !work.resumes)
    wrong("the check did not see the merged files");
  const commit = stage.git(repo, "log", "-1", "--format=%P %(trailers:key=Hawser-Attempt,keyonly)");
  if (commit !== `${tipOf(lane.repo)} Hawser-Attempt`) wrong(`the parents and the trailer are ${commit}`);
  return true;
}

export function checkLanded({ lane, stage }, work, { landing, cause }, expect) {
  const [before, tip] = [tipOf(lane.repo), tipOf(stage.repoOf(work))];
  // This error says that the outcome is open.
  if (!landing) return cause === "CLEANUP_FAILED" || expect("the branch", tip, before);
  const paths = [...agentsWork(work).keys()].sort();
  expect("the landing", [landing.previous, landing.commit, landing.paths.toSorted()], [before, tip, paths]);
}

/** After the clean-up. A landing that was cut off is then tried again in peace. */
export async function checkLanding(round, work) {
  const { stage, fail } = round;
  const hasLanded = checkOneWholeState(round, work);
  const [report, [{ attempt } = {}]] = [round.owner.reports.get(work.id), round.owner.heard("midway", work)];
  if (report?.cause === "landed" && !hasLanded) fail(5, "the landing succeeded, and the branch has not moved");
  if (attempt && work.ending === "exit" && report?.cause !== "landed") {
    round.notes.add(`a landing was cut off ${hasLanded ? "after" : "before"} the branch moved, and run again`);
    const again = { ...work, resumes: attempt };
    const owner = await startOwner(round, [again]);
    await round.outlast(owner);
    const { cause, message } = owner.reports.get(work.id) ?? { message: owner.stderr };
    if (cause !== (hasLanded ? "already" : "landed") || !checkOneWholeState(round, again)) {
      fail(5, `landing again gave ${cause}: ${message}`);
    }
  }
  const open = existsSync(`${stage.home}/landings`) ? readdirSync(`${stage.home}/landings`) : [];
  if (open.length > 0) fail(1, `the landing's folder is left: ${open}`);
}
