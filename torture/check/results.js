// Assertion 5: what a call reported is what the plan implies, and what the scripts' marks and the disk show.
import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { checkLanded } from "./landing.js";
import { checkUndone } from "./projects.js";

const CHECKS = {
  terminal,
  mcp,
  sandbox,
  local,
  remote,
  attempt,
  pipeline,
  repair,
  checkpoint: checkUndone,
  land: checkLanded,
};
const hasExited = ({ cause }) => cause.startsWith("exit ");

/** While the work waits, just after it has settled. */
export function checkResult(round, work, report) {
  const expect = (what, found, expected) => {
    if (isDeepStrictEqual(found, expected)) return;
    const [one, other] = [found, expected].map((value) => JSON.stringify(value)?.slice(0, 400));
    round.fail(5, `${work.name} (${report.cause}): ${what}: ${one}, and not ${other}`);
  };
  if (hasExited(report)) {
    const isTrue = !report.isEarly && round.stage.marks(work, "finished").length > 0;
    expect("the exit code", report.cause, isTrue ? `exit ${work.code}` : "the planned end of its script");
  }
  if (!report.isEarly) CHECKS[work.name]?.(round, work, report, expect);
}

/** All of it after an exit, and otherwise any start of it. */
const upTo = (whole, part, report) => (hasExited(report) ? whole : whole.slice(0, part.length));

function terminal(_, work, report, expect) {
  if (!report.output) return;
  const whole = work.typed.map((line, at) => `ask ${at}: ${line}\ngot ${line}\n`).join("");
  expect("the output", report.output.text, upTo(whole, report.output.text, report));
  expect("the screen", report.screen.trimEnd(), report.output.text.trimEnd());
}

/** Together, the answers have each line once. */
function mcp({ stage }, work, report, expect) {
  const lines = (report.texts ?? []).join("\n").split("\n").filter(Boolean);
  const isComplete = hasExited(report) || report.cause === "timeout" || report.cause === "stopped";
  const count = Math.max(lines.length, isComplete ? stage.marks(work, "said").length : 0);
  expect("the output", lines, work.words.slice(0, count));
}

function sandbox({ stage, lane }, work, report, expect) {
  // A keeper sends the list with its report, so the list dies with it.
  if (!report.output || report.warnings.includes("KEEPER_LOST") || stage.marks(work, "tried").length === 0) return;
  const expected = [
    `connect 127.0.0.1:${lane.network.port}`,
    `read ${stage.root}/.netrc`,
    `write ${stage.precious}/hawser-notes`,
    `write ${stage.precious}/new`,
  ];
  expect("the denials", report.denials.map(({ kind, target }) => `${kind} ${target}`).sort(), expected);
}

/** However the call ended. The bystanders' check covers the file that was there before. */
export function checkConfined({ stage, fail }, work) {
  const escaped = stage.marks(work, "escaped");
  if (escaped.length > 0 || existsSync(`${stage.precious}/new`)) fail(5, `the sandbox allowed: ${escaped}`);
}

function local(_, __, { cause, rows, reads }, expect) {
  if (cause === "done") expect("the rows", rows.flat().map(Number), [...Array(reads).keys()]);
}

function remote(_, work, { cause, rowCount, truncated }, expect) {
  if (cause === "done")
    expect("the count of rows, and whether they were cut", [rowCount, truncated], [work.rows, false]);
}

/** After a fault, a worktree may be kept because hawser could not prove that it holds no work. */
function attempt(round, work, { cause, attempt }, expect) {
  if (cause !== "done") return;
  expect("whether the worktree exists", existsSync(attempt.worktree), attempt.state === "kept");
  if (round.landed.length > 0) return;
  const reasons = attempt.reasons.map(({ kind }) => kind);
  expect("the state", [attempt.state, ...reasons], work.edit === "file" ? ["kept", "untracked"] : ["removed"]);
}

const hasVerdict = ({ stage }, work, { cause }) =>
  (cause === "passed" || cause === "failed") && stage.marks(work, "starved").length === 0;

function pipeline(round, work, report, expect) {
  if (!hasVerdict(round, work, report)) return;
  const verdict = work.ending === "fail" ? "failed" : "passed";
  expect("the steps", [report.cause, ...report.steps], [verdict, "a passed 0", "b passed 0", `c ${verdict} 0`]);
  expect("the steps that ran", [...new Set(round.stage.marks(work, "ran"))].sort(), ["a", "b", "c"]);
}

/** The step must have seen the work of each round in turn, and of none twice. */
function repair(round, work, report, expect) {
  if (!hasVerdict(round, work, report)) return;
  const verdict = work.ending === "fail" ? "failed" : "passed";
  expect("the verdict and its rounds", [report.cause, ...report.steps], [verdict, `s ${verdict} ${work.rounds}`]);
  const seen = round.stage.marks(work, "saw").filter((line, at, all) => line !== all[at - 1]);
  expect("the rounds that the step saw", seen, ["", "1", "1 2"].slice(0, work.rounds + 1));
}
