import { reconcileSoon } from "../../commands/reconcile-soon.js";
import { escapeControls } from "../../output/clean.js";
import { needingSdk } from "../../pipelines/temporal/sdk.js";
import { runWorker, type WorkerEvent } from "../../pipelines/worker.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { EXIT } from "../exit-codes.js";
import { positive, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { say } from "../io/print.js";
import { parsePipelineAction } from "./flags.js";

export async function worker(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, where } = parsePipelineAction("worker", args, { concurrency: { value: "N" } });
  const { temporal } = where;
  if (!temporal) throw usageError("A worker needs a server. Write: hawser pipeline worker --temporal HOST:PORT");
  const concurrency = positive("--concurrency", values.concurrency);
  hideArgumentsBehind("hawser worker");
  (await needingSdk(import("../../pipelines/temporal/worker.js"))).quietSdk();
  reconcileSoon();
  await interrupts.abortable((signal) => runWorker({ temporal, concurrency, signal, onEvent: logger() }));
  return EXIT.ok;
}

function logger(): (event: WorkerEvent) => void {
  /** The number of warnings that have been logged for each running attempt. */
  const warned = new Map<string, number>();
  return (event) => {
    if (event.type === "ready") return say(`worker ${event.worker} is ready`);
    const { number, phase, error, warnings = [] } = event.step.attempts.at(-1) ?? {};
    const name = `run ${event.run}, ${event.step.name}, attempt ${number}`;
    const log = (line: string) => say(escapeControls(`${name}: ${line}`));
    if (!warned.has(name)) log("started");
    for (const { message } of warnings.slice(warned.get(name) ?? 0)) log(message);
    if (phase === "done") log(error ? `${error.code}: ${error.message}` : "passed");
    if (phase === "done") warned.delete(name);
    else warned.set(name, warnings.length);
  };
}
