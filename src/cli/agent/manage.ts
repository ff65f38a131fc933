import { discardAttempt } from "../../agents/attempts/discard.js";
import { diffAttempt, getAttempt, listAttempts } from "../../agents/attempts/inspect.js";
import { isActive } from "../../agents/attempts/record.js";
import type { Attempt, InvalidAttempt } from "../../agents/attempts/types.js";
import { type PlainError, plainError } from "../../core/errors.js";
import { clean, escapeControls } from "../../output/clean.js";
import { EXIT } from "../exit-codes.js";
import { parseAction } from "../flags.js";
import { columnsOf, printJson, printPatch, printResult, say, write } from "../io/print.js";
import { age, table } from "../io/table.js";
import { agentCell, costCell, resultCell } from "./cells.js";
import { describeCheck, describeCost } from "./text.js";

export async function list(args: string[]): Promise<number> {
  const { values } = parseAction("agent list", args, { all: {}, json: {} });
  const attempts = (await listAttempts()).filter(({ state }) => values.all || state !== "discarded");
  const rows = [["ID", "AGENT", "STATE", "RESULT", "AGE", "COST", "PROMPT"], ...attempts.map(row)];
  const lines = attempts.length > 0 ? table(rows, columnsOf("stdout")) : ["No attempts."];
  await printResult(values.json, { attempts }, lines);
  return EXIT.ok;
}

export async function show(args: string[]): Promise<number> {
  const { values, operands } = parseAction("agent show ID", args, { json: {} });
  const attempt = await getAttempt(operands[0]);
  await printResult(values.json, attempt, describe(attempt));
  return EXIT.ok;
}

export async function diff(args: string[]): Promise<number> {
  const { values, operands } = parseAction("agent diff ID", args, { stat: {}, json: {} });
  await printPatch(await diffAttempt(operands[0], { stat: values.stat }), values.json);
  return EXIT.ok;
}

export async function discard(args: string[]): Promise<number> {
  const { values, operands } = parseAction("agent discard ID…", args, { force: {}, json: {} });
  const attempts: Attempt[] = [];
  const failures: { id: string; error: PlainError }[] = [];
  for (const id of operands) {
    try {
      attempts.push(await discardAttempt(id, { force: values.force }));
    } catch (thrown) {
      const error = plainError(thrown);
      failures.push({ id, error });
      if (!values.json) say(clean(error.message.includes(id) ? error.message : `${id}: ${error.message}`));
      continue;
    }
    if (!values.json) await reportDiscarded(attempts.at(-1) as Attempt);
  }
  const [first] = failures;
  if (values.json) await printJson(first ? { attempts, failures, error: first.error } : { attempts });
  return first ? EXIT.hawserFailed : EXIT.ok;
}

async function reportDiscarded({ id, savedRef, warnings }: Attempt): Promise<void> {
  const partly = warnings.some(({ code }) => code === "WORK_NOT_SAVED");
  const saved = `${partly ? "The rest of its work" : "Its work"} is saved as ${savedRef}`;
  const unsaved = partly ? "None of its work is saved" : "It had nothing to save";
  for (const { message } of warnings) say(clean(`${id}: ${message}`));
  await write("stdout", `Discarded ${id}. ${savedRef ? saved : unsaved}.\n`);
}

function row(attempt: Attempt | InvalidAttempt): string[] {
  if (attempt.state === "invalid") return [attempt.id, "?", "invalid", "?", "?", "?", attempt.problem];
  const { id, agent, state, createdAt, prompt } = attempt;
  const [result, cost] = [resultCell(attempt), costCell(attempt)];
  return [id, agent, state, result, age(Date.now() - Date.parse(createdAt)), cost, prompt.replace(/\s+/g, " ")];
}

function describe(attempt: Attempt): string[] {
  const { id, state, reasons, repo, branch, base, worktree, sessionId, savedRef, createdAt, error } = attempt;
  const gone = state === "removed" || state === "failed" || state === "discarded";
  const facts = [
    ["Attempt", `${id}, with ${agentCell(attempt)}, from ${createdAt}`],
    ["State", state],
    ...reasons.map(({ message }) => ["", message]),
    ["Repository", repo],
    ["Branch", state === "failed" || state === "discarded" ? null : branch],
    ["Base", base],
    ["Worktree", gone ? null : worktree],
    ["Landed", attempt.landed && `on ${attempt.landed.branch}, as ${attempt.landed.commit}`],
    ["Saved as", savedRef],
    ["Session", sessionId],
    ["Fleet", attempt.fleet],
    ["Port", isActive(state) ? attempt.port?.toString() : null],
    ["Cost", describeCost(attempt)],
    ["Time", attempt.durationMs === null ? null : age(attempt.durationMs)],
    ["Check", attempt.check?.script],
    ["", attempt.check && describeCheck(attempt.check)],
  ].flatMap(([name, value]) => (value ? [`${name?.padEnd(11)} ${escapeControls(value)}`] : []));
  const warnings = attempt.warnings.map(({ message }) => message).join("\n");
  const texts = Object.entries({
    Prompt: attempt.prompt,
    Answer: attempt.answer,
    "End of the check's output": attempt.check?.output,
    Error: error?.message,
    Warnings: warnings,
  });
  const blocks = texts.flatMap(([name, text]) => (text ? ["", name, clean(text).trim().replace(/^/gm, "  ")] : []));
  return [...facts, ...blocks];
}
