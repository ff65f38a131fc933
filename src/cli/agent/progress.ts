import type { Attempt, AttemptEvent } from "../../agents/attempts/types.js";
import { describeEvent } from "../../agents/describe.js";
import { clean } from "../../output/clean.js";
import { columnsOf, PIPE_COLUMNS, write } from "../io/print.js";
import { fit } from "../io/table.js";
import { printIncludeProgress } from "./include.js";

/** Progress that nobody reads is dropped, so that it neither slows the agent nor fills memory. */
const MAX_UNWRITTEN_BYTES = 1024 * 1024;

/** Returns an observer that prints an attempt's progress on stderr, a line for each event. */
export function progressPrinter(): (event: AttemptEvent) => void {
  let attempt: Attempt | undefined;
  return (event) => {
    if (process.stderr.writableLength > MAX_UNWRITTEN_BYTES) return;
    if (event.type === "include") return printIncludeProgress(event);
    const columns = columnsOf("stderr", PIPE_COLUMNS) - 1;
    const lines = linesFor(event, attempt).map((line) => `${fit(line, columns)}\n`);
    if (event.type === "state") attempt = event.attempt;
    if (lines.length > 0) void write("stderr", lines.join(""));
  };
}

/** `attempt` is undefined until the first `state` event has been shown. */
function linesFor(event: Exclude<AttemptEvent, { type: "include" }>, attempt: Attempt | undefined): string[] {
  if (event.type === "state") {
    const { id, agent, branch, base } = event.attempt;
    return attempt ? [] : [`hawser: attempt ${id}: ${agent}, on ${branch} from ${base.slice(0, 7)}`];
  }
  if (event.type === "setup" || event.type === "check") {
    const label = event.type === "setup" ? "set-up" : "check";
    const lines = clean(event.text).split("\n");
    return lines.flatMap((line) => (line.trim() ? [`  ${label}: ${line}`] : []));
  }
  const line = describeEvent(event, attempt?.worktree ?? "");
  return line ? [`  ${line}`] : [];
}
