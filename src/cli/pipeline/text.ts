import { counted } from "../../core/words.js";
import { clean, escapeControls } from "../../output/clean.js";
import { statusOf } from "../../pipelines/codes.js";
import { PIN } from "../../pipelines/planner.js";
import type { Run, StepAttempt, StepResult } from "../../pipelines/types.js";
import { fallbackOnce } from "../../process/fallback.js";
import { quoted } from "../../process/wrapper.js";
import { dollars } from "../agent/text.js";
import { age, table } from "../io/table.js";

const FAILURE_LINES = 20;
/** The width of a table that goes to a pipe or a file. */
export const TABLE_COLUMNS = 120;
const SYMBOLS: Record<StepResult["status"], string> = {
  passed: "✓",
  failed: "✗",
  error: "!",
  running: "▸",
  pending: "·",
  skipped: "-",
  cancelled: "-",
  interrupted: "?",
};
const ENDINGS: Record<Run["status"], string> = {
  passed: "passed",
  failed: "failed",
  error: "neither passed nor failed, because the infrastructure failed",
  running: "is running",
  cancelled: "was cancelled",
  interrupted: "was interrupted",
};

/** Returns the row of a step, and then a row for each of its rounds of repair. */
export function stepRows(step: StepResult): string[][] {
  const repairs = (step.repairs ?? []).map(({ round, costUsd, ...repair }) => {
    const [name, status, ...rest] = stepRow({ ...repair, name: `${step.name}, repair ${round}` });
    return [`  ${name}`, `${status}${costUsd === null ? "" : `, ${dollars(costUsd)}`}`, ...rest];
  });
  return [stepRow(step), ...repairs];
}

/** Returns a step's cells: its symbol and name, status, attempt, time, and error or last line of output. */
function stepRow({ name, status, attempts, changed, repairs, tolerated }: StepResult): string[] {
  const last = attempts.at(-1);
  const pause = repairs && statusOf(last?.error?.code) === "failed" ? "repairing" : "retrying";
  const phase = last?.phase === "done" ? pause : last?.phase;
  const activity = status === "running" && phase !== "run" ? phase : status;
  const totalMs = attempts.reduce((sum, { durationMs }) => sum + durationMs, 0);
  const took = totalMs < 60_000 ? `${(totalMs / 1000).toFixed(1)}s` : age(totalMs);
  const detail = last?.error ? `${last.error.code}: ${last.error.message.split("\n")[0]}` : lastLine(last);
  // Nobody recorded when an interrupted step ended, so its time is not shown.
  const figures = last ? [`attempt ${last.number}`, status === "interrupted" ? "" : took] : ["", ""];
  return [
    `${SYMBOLS[status]} ${name}`,
    `${activity}${tolerated ? ", tolerated" : ""}${changed ? ", changed" : ""}`,
    ...figures,
    detail,
  ];
}

/** Returns the lines of a run's summary: the steps, the warnings, the failure, and what to do next. */
export function describeRun(run: Run, columns: number): string[] {
  const { id, status, error, changed, warnings, engine } = run;
  const steps = [...run.setup.slice(0, 2), ...run.steps, ...run.setup.slice(2)].filter(isWorthShowing);
  const notices = steps.flatMap(({ name, attempts }) =>
    attempts
      .slice(0, -1)
      .flatMap(({ number, error }) =>
        error ? `${name}, attempt ${number}: ${error.code}: ${error.message.split("\n")[0]}` : [],
      ),
  );
  for (const { step, message } of warnings.filter(fallbackOnce()))
    notices.push(`warning${step ? ` in ${step}` : ""}: ${message}`);

  const failed = steps.find(({ name }) => name === error?.step);
  const repair = failed?.repairs?.at(-1);
  const brokenRepair = repair?.status === "error" ? repair : undefined;
  const output = (brokenRepair ?? failed)?.attempts.at(-1)?.output ?? "";
  const subject = brokenRepair ? `${error?.step}, repair ${brokenRepair.round}` : error?.step;
  const ownOutput = output.replace(/^hawser: [A-Z_]+: [\s\S]*/m, "");
  const tail = ownOutput.trimEnd().split("\n").filter(Boolean).slice(-FAILURE_LINES);
  const hasFailed = error && status !== "cancelled";
  const failure = hasFailed ? [...tail.map((line) => `  ${line}`), clean(`${subject}: ${error.message}`)] : [];

  const ending = [describeEnding(run)];
  if (changed) ending.push(`Its changes: hawser pipeline diff ${id}`);
  for (const { name } of run.steps.filter(mayHaveWork)) {
    const step = /^\w[\w.-]*$/.test(name) ? name : quoted(name);
    ending.push(escapeControls(`The work of ${name}: hawser pipeline diff --step ${step} ${id}`));
  }
  if (error && tail.length > 0) ending.push(`Its logs: hawser pipeline logs ${id}`);
  const resumable = engine === "embedded" && ["error", "cancelled", "interrupted"].includes(status);
  if (resumable) ending.push(`To go on: hawser pipeline resume ${id}`);
  // A retry repeats no step that passed, so their changes would conflict again.
  else if (["failed", "error", "cancelled"].includes(status) && error?.code !== "MERGE_CONFLICT") {
    ending.push(`To try again: hawser pipeline resume --retry-failed ${id}`);
  }

  const blocks = [table(steps.flatMap(stepRows), columns), notices.map(escapeControls), failure, ending];
  return blocks.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1);
}

function describeEnding({ id, status, error, commit, costUsd, steps }: Run): string {
  const ending =
    error?.code === "RUN_TERMINATED" ? "neither passed nor failed, because it was ended from outside" : ENDINGS[status];
  const cost = costUsd === null ? "" : ` It cost ${dollars(costUsd)}.`;
  const rounds = steps.flatMap(({ repairs = [] }) => repairs).length;
  const tolerated = steps.filter((step) => step.tolerated).length;
  const extras = [
    rounds && `${counted(rounds, "round")} of repair`,
    tolerated && counted(tolerated, "tolerated failure"),
  ];
  const had = extras.some(Boolean) ? ` It had ${extras.filter(Boolean).join(" and ")}.` : "";
  return `Run ${id}${commit ? ` on ${commit.slice(0, 7)}` : ""} ${ending}.${had}${cost}`;
}

/** The record of a step that was cut off does not say whether it changed anything. */
function mayHaveWork({ status, changed, attempts }: StepResult): boolean {
  const wasCutOff = status === "interrupted" || attempts.at(-1)?.error?.code === "RUN_TERMINATED";
  return wasCutOff || (changed && status !== "passed");
}

/** The step that pins the ref is hidden while it is pending, and if it passed at the first attempt. */
export function isWorthShowing({ name, status, attempts }: StepResult): boolean {
  return name !== PIN || attempts.length > 1 || (status !== "passed" && status !== "pending");
}

function lastLine(attempt: StepAttempt | undefined): string {
  const line = attempt?.output.split("\n").findLast((text) => text.trim() !== "") ?? "";
  return line.trim().replaceAll("\t", " ");
}
