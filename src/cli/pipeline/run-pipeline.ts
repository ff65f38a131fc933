import { counted } from "../../core/words.js";
import { escapeControls } from "../../output/clean.js";
import { stepsOf } from "../../pipelines/report.js";
import { resumePipeline, runPipeline } from "../../pipelines/run-pipeline.js";
import type { Pipeline, Run, RunEvent, WatchOptions } from "../../pipelines/types.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { EXIT, exitCodeOfRun } from "../exit-codes.js";
import { usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { awaitReader, columnsOf, printResult } from "../io/print.js";
import { parsePipelineAction } from "./flags.js";
import { LiveView } from "./live.js";
import { describeRun, TABLE_COLUMNS } from "./text.js";

const INPUT_FLAG = { value: "NAME=VALUE", multiple: true } as const;

export function run(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands, where } = parsePipelineAction("run FILE", args, { id: { value: "ID" }, input: INPUT_FLAG });
  const inputs = inputsOf(values.input);
  return runAndReport(values.json, interrupts, (options) =>
    runPipeline(operands[0], { ...where, ...options, id: values.id, inputs }),
  );
}

export function resume(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands, where } = parsePipelineAction("resume ID", args, { "retry-failed": {} });
  const retryFailed = values["retry-failed"];
  return runAndReport(values.json, interrupts, (options) =>
    resumePipeline(operands[0], { ...where, ...options, retryFailed }),
  );
}

export async function check(args: string[]): Promise<number> {
  const { values, operands } = parsePipelineAction("check FILE", args, { input: INPUT_FLAG });
  const { planRun, readDefinition } = await import("../../pipelines/definition/plan.js");
  const pipeline = await readDefinition(operands[0]);
  const declared = Object.entries(pipeline.inputs ?? {});
  // Without --input, only the file is checked, so the required inputs get empty values.
  const blanks = Object.fromEntries(declared.map(([name, input]) => [name, input.default ?? ""]));
  const plan = await planRun(pipeline as Pipeline, undefined, values.input ? inputsOf(values.input) : blanks);
  const steps = stepsOf(plan).map(({ name }) => ({ name }));
  const document = { ok: true, repo: plan.source.repo, ref: plan.source.ref, steps, inputs: pipeline.inputs };
  const inputs = declared.map(([name, input]) => {
    const need = input.default === undefined ? "required" : `default: ${JSON.stringify(input.default)}`;
    return escapeControls(`  --input ${name}=VALUE (${need}) ${input.description ?? ""}`.trimEnd());
  });
  await printResult(values.json, document, [
    `The pipeline is valid, with ${counted(steps.length, "step")}.`,
    ...inputs,
  ]);
  return EXIT.ok;
}

function inputsOf(flags: string[] = []): Record<string, string> {
  const inputs = new Map<string, string>();
  for (const flag of flags) {
    const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(flag) ?? [];
    if (name === undefined) throw usageError(`--input needs NAME=VALUE, but got "${flag}".`);
    if (inputs.has(name)) throw usageError(`--input ${name} is given twice. Keep one of them.`);
    inputs.set(name, value);
  }
  return Object.fromEntries(inputs);
}

async function runAndReport(
  json: boolean | undefined,
  interrupts: Interrupts,
  start: (options: WatchOptions) => Promise<Run>,
) {
  hideArgumentsBehind("hawser pipeline");
  const view = new LiveView();
  const onEvent = (event: RunEvent) => {
    if (!json || event.type === "warning") view.show(event);
  };
  const result = await interrupts.abortable((signal) => start({ signal, onEvent })).finally(() => view.close());
  await awaitReader(printResult(json, result, describeRun(result, columnsOf("stdout", TABLE_COLUMNS))), interrupts);
  return exitCodeOfRun(result);
}
