import { duration } from "../../core/units.js";
import { escapeControls } from "../../output/clean.js";
import { patchWithWarnings, runBranch } from "../../pipelines/changes.js";
import { getRun, listRuns } from "../../pipelines/inspect.js";
import { pruneRuns } from "../../pipelines/prune.js";
import { readLogs } from "../../pipelines/read-logs.js";
import { cancelRun } from "../../pipelines/run-pipeline.js";
import { EXIT, exitCodeOfSuccess } from "../exit-codes.js";
import { refuseEmpty, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { columnsOf, printPatch, printResult, say, write } from "../io/print.js";
import { age, table } from "../io/table.js";
import { parsePipelineAction } from "./flags.js";
import { describeRun, TABLE_COLUMNS } from "./text.js";

const STEP_FLAGS = { step: { value: "NAME" }, attempt: { value: "N" } } as const;

export async function list(args: string[]): Promise<number> {
  const { values, where } = parsePipelineAction("list", args, {});
  const runs = await listRuns(where);
  const rows = runs.map((run) =>
    run.status === "invalid"
      ? [run.id, run.status, "?", "?", run.problem]
      : [run.id, run.status, run.engine, age(Date.now() - Date.parse(run.createdAt)), run.repo],
  );
  const lines = table([["ID", "STATUS", "ENGINE", "AGE", "REPOSITORY"], ...rows], columnsOf("stdout", TABLE_COLUMNS));
  await printResult(values.json, { runs }, runs.length > 0 ? lines : ["No runs."]);
  return EXIT.ok;
}

export async function show(args: string[]): Promise<number> {
  const { values, operands, where } = parsePipelineAction("show ID", args, {});
  const run = await getRun(operands[0], where);
  await printResult(values.json, run, describeRun(run, columnsOf("stdout", TABLE_COLUMNS)));
  return EXIT.ok;
}

export async function cancel(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands, where } = parsePipelineAction("cancel ID", args, {});
  const run = await Promise.race([cancelRun(operands[0], where), interrupts.first]);
  if (!run) return EXIT.ok;
  const state = run.status === "cancelled" ? "is cancelled" : `had ended already, as ${run.status}`;
  await printResult(values.json, run, [`Run ${run.id} ${state}.`]);
  return EXIT.ok;
}

export async function logs(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands, where } = parsePipelineAction("logs ID [STEP]", args, { follow: { short: "f" } });
  if (values.json) throw usageError("logs prints output as the steps wrote it. Remove --json.");
  const [id, step] = operands;
  await interrupts.abortable(async (signal) => {
    let lastHeading = step === undefined ? "" : `${step}, attempt 1`;
    let midLine = false;
    for await (const part of readLogs(id, { ...where, step, follow: values.follow, signal })) {
      const heading = `${part.step}, ${part.repair ? `repair ${part.repair}, ` : ""}attempt ${part.attempt}`;
      if (heading !== lastHeading) await write("stdout", `${midLine ? "\n" : ""}==> ${heading}\n`);
      await write("stdout", part.bytes);
      lastHeading = heading;
      midLine = part.bytes.at(-1) !== 0x0a;
    }
  });
  return EXIT.ok;
}

function chosenStep({ step, attempt }: { step?: string | undefined; attempt?: string | undefined }) {
  if (attempt !== undefined && !/^[1-9]\d*$/.test(attempt)) throw usageError("--attempt needs a number, 1 or more.");
  if (attempt !== undefined && step === undefined) throw usageError("--attempt needs --step NAME.");
  return { step, attempt: attempt === undefined ? undefined : Number(attempt) };
}

export async function diff(args: string[]): Promise<number> {
  const { values, operands, where } = parsePipelineAction("diff ID", args, { ...STEP_FLAGS, stat: {} });
  const options = { ...where, ...chosenStep(values), stat: values.stat };
  const { patch, warnings } = await patchWithWarnings(operands[0], options);
  await printPatch(patch, values.json);
  for (const { message } of warnings) say(escapeControls(`warning: ${message}`));
  return EXIT.ok;
}

export async function branch(args: string[]): Promise<number> {
  const flags = { ...STEP_FLAGS, repo: { value: "DIR" } } as const;
  const { values, operands, where } = parsePipelineAction("branch ID NAME", args, flags);
  refuseEmpty(values, "repo");
  const made = await runBranch(operands[0], operands[1] ?? "", { ...where, ...chosenStep(values), repo: values.repo });
  if (!values.json) for (const { message } of made.warnings) say(escapeControls(`warning: ${message}`));
  const line = `Made ${made.branch} at ${made.commit.slice(0, 7)} in ${made.repo}.`;
  await printResult(values.json, made, [escapeControls(line)]);
  return EXIT.ok;
}

export async function prune(args: string[]): Promise<number> {
  const flags = { "older-than": { value: "TIME" }, "dry-run": {} } as const;
  const { values, operands, where } = parsePipelineAction("prune [ID…]", args, flags);
  if (where.temporal)
    throw usageError("prune works only on this state folder, so remove --temporal. Temporal has its own retention.");
  const olderThanMs = duration("--older-than", values["older-than"], 0);
  const ids = operands.length > 0 ? operands : undefined;
  if (ids && olderThanMs !== undefined) throw usageError("Give run ids or --older-than, not both.");
  const runs = await pruneRuns({ ids, olderThanMs, dryRun: values["dry-run"] });
  const verbs = { pruned: "Pruned", "would prune": "Would prune", left: "Left", failed: "Could not prune" };
  const lines = runs.map(({ id, action, reason }) => `${verbs[action]} ${id}${reason ? `: ${reason}` : ""}.`);
  await printResult(values.json, { runs }, runs.length > 0 ? lines.map(escapeControls) : ["Nothing to prune."]);
  return exitCodeOfSuccess(runs.every(({ action }) => action !== "failed"));
}
