import { isActive } from "../../agents/attempts/record.js";
import { compareAttempts } from "../../agents/fleet/compare.js";
import { hasSucceeded } from "../../agents/fleet/fleet.js";
import type { ComparedAttempt, Comparison } from "../../agents/fleet/types.js";
import { EXIT } from "../exit-codes.js";
import { parseAction, refuseEmpty } from "../flags.js";
import { columnsOf, printResult } from "../io/print.js";
import { age, fit, table } from "../io/table.js";
import { agentCell, checkCell, costCell, errorWord } from "./cells.js";
import { dollars } from "./text.js";

const HEADER = ["ID", "AGENT", "STATE", "CHECK", "FILES", "LINES", "COST", "TIME"];
const MAX_OVERLAPS_SHOWN = 20;

export async function compare(args: string[]): Promise<number> {
  const { values, operands } = parseAction("agent compare [ID…]", args, { repo: { value: "DIR" }, json: {} });
  refuseEmpty(values, "repo");
  const comparison = await compareAttempts(operands, { repo: values.repo });
  await printResult(values.json, comparison, describeComparison(comparison));
  return EXIT.ok;
}

export function describeComparison({ attempts, overlaps }: Comparison): string[] {
  if (attempts.length === 0) return ["This repository has no attempts to compare."];
  const columns = columnsOf("stdout");
  const costs = attempts.flatMap(({ costUsd }) => costUsd ?? []);
  const unknown = attempts.some(({ costUsd, runs }) => costUsd === null && runs > 0) ? "at least " : "";
  const total = costs.length > 0 ? [`Total cost: ${unknown}${dollars(costs.reduce((sum, cost) => sum + cost))}`] : [];
  const shared = overlaps
    .slice(0, MAX_OVERLAPS_SHOWN)
    .map(({ path, attempts: ids }) => [`  ${path}`, ids.length === attempts.length ? "all" : ids.join(" ")]);
  if (overlaps.length > shared.length) shared.push([`  and ${overlaps.length - shared.length} more; see --json`, ""]);
  const blocks = [
    table([HEADER, ...attempts.map(row)], columns),
    attempts.flatMap(notesOn).map((note) => fit(note, columns)),
    shared.length > 0 ? ["Files that several attempts changed:", ...table(shared, columns)] : [],
    [...total, ...nextSteps(attempts)],
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1);
}

function row(attempt: ComparedAttempt): string[] {
  const { id, state, error, diff, durationMs } = attempt;
  const size = diff ? [`${diff.files.length}`, `+${diff.added} -${diff.deleted}`] : ["?", "?"];
  const failed = error && state !== "failed" ? `${state}, ${errorWord(error)}` : state;
  const time = durationMs === null ? "-" : age(durationMs);
  return [id, agentCell(attempt), failed, checkCell(attempt), ...size, costCell(attempt), time];
}

function notesOn({ id, error, check, diffProblem, warnings }: ComparedAttempt): string[] {
  const unchecked = !error && check?.problem?.kind === "error" && `The check could not run: ${check.problem.message}`;
  const notes = [error?.message, unchecked, diffProblem, ...warnings.map(({ message }) => message)];
  return notes.flatMap((note) => (note ? [`${id}: ${note.trim().replace(/\s+/g, " ")}`] : []));
}

/** Size is no measure of quality, so an attempt is named only if it is the only one that succeeded with some work. */
function nextSteps(attempts: readonly ComparedAttempt[]): string[] {
  const withWork = attempts.filter(
    ({ state, diff }) => !isActive(state) && state !== "discarded" && diff?.files.length,
  );
  if (withWork.length === 0) return [];
  const [first, ...others] = withWork.filter(hasSucceeded);
  if (!first) return ["None succeeded. To see why: hawser agent show ID", "To go on: hawser agent resume ID 'PROMPT'"];
  const id = others.length === 0 ? first.id : "ID";
  return [`To read one: hawser agent diff ${id}`, `To land one: hawser agent land ${id}`];
}
