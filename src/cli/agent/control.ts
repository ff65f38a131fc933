// The actions that concern an attempt which another process runs.

import { stopAttempt } from "../../agents/attempts/control/stop.js";
import type { StoppedAttempt, WaitedAttempt } from "../../agents/attempts/control/types.js";
import { attemptIdsOf, waitForAttempt } from "../../agents/attempts/control/wait.js";
import { getAttempt } from "../../agents/attempts/inspect.js";
import { readTranscript } from "../../agents/attempts/log/reader.js";
import { checkSentence, TranscriptText } from "../../agents/attempts/log/text.js";
import type { TranscriptEntry } from "../../agents/attempts/log/types.js";
import { type ErrorCode, HawserError, type PlainError, plainError } from "../../core/errors.js";
import { duration } from "../../core/units.js";
import { clean, escapeControls } from "../../output/clean.js";
import { EXIT, exitCodeOfAttempt, exitCodeOfCheck, exitCodeOfFleet } from "../exit-codes.js";
import { parseAction, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { awaitReader, printJson, say, write } from "../io/print.js";
import { errorWord } from "./cells.js";
import { describeEnd } from "./text.js";

const WAIT_FLAGS = { timeout: { value: "TIME" }, json: {} } as const;

export async function wait(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands } = parseAction("agent wait ID…", args, WAIT_FLAGS);
  const timeoutMs = duration("--timeout", values.timeout, values.timeout === "none" ? 1 : 0);
  const groups = await Promise.all(operands.map(attemptIdsOf));
  const waitForAll = (signal: AbortSignal) =>
    Promise.all(groups.map(({ ids }) => Promise.all(ids.map((id) => waitForAttempt(id, { timeoutMs, signal })))));
  const ends = await interrupts.abortable(waitForAll);
  const attempts = [...new Map(ends.flat().map((attempt) => [attempt.id, attempt])).values()];
  const codes = ends.map((group, at) => {
    if (group.some(({ ended }) => !ended)) return EXIT.timedOut;
    if (groups[at]?.isFleet) return exitCodeOfFleet({ ok: group.some(({ ok }) => ok), attempts: group });
    return exitCodeOf(group[0] as WaitedAttempt);
  });
  const code = codes.find((one) => one !== EXIT.ok) ?? EXIT.ok;
  const isSingle = operands.length === 1 && !groups[0]?.isFleet;
  const documents = attempts.map(documentOf);
  if (values.json)
    await awaitReader(printJson(isSingle ? documents[0] : { ok: code === EXIT.ok, attempts: documents }), interrupts);
  else for (const attempt of attempts) await awaitReader(report(attempt, isSingle), interrupts);
  return code;
}

export async function stop(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands } = parseAction("agent stop ID…", args, WAIT_FLAGS);
  const timeoutMs = duration("--timeout", values.timeout, 1);
  const attempts: StoppedAttempt[] = [];
  const failures: { id: string; error: PlainError }[] = [];
  const failed = (id: string) => (error: unknown) => void failures.push({ id, error: plainError(error) });
  const found = await Promise.all(operands.map((id) => attemptIdsOf(id).catch(failed(id))));
  const ids = [...new Set(found.flatMap((group) => group?.ids ?? []))];
  const ends = await interrupts.abortable((signal) =>
    Promise.all(ids.map((id) => stopAttempt(id, { timeoutMs, signal }).catch(failed(id)))),
  );
  attempts.push(...ends.filter((end) => end !== undefined));
  const [first] = failures;
  if (values.json) await printJson(first ? { attempts, failures, error: first.error } : { attempts });
  else {
    for (const { id, stopped, state, worktree } of attempts) {
      const where = state === "kept" ? `Its work is kept at ${escapeControls(worktree)}` : `Its state is ${state}`;
      await write("stdout", `${stopped ? `Stopped ${id}` : `Attempt ${id} had already ended`}. ${where}.\n`);
    }
    for (const { error } of failures) say(clean(error.message));
  }
  return first ? EXIT.hawserFailed : EXIT.ok;
}

export async function logs(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands } = parseAction("agent logs ID", args, { follow: { short: "f" }, full: {}, json: {} });
  const { ids, isFleet } = await attemptIdsOf(operands[0]);
  if (isFleet) throw usageError(`${operands[0]} is a fleet. Name one of its attempts: ${ids.join(", ")}`);
  const { id, worktree } = await getAttempt(operands[0]);
  async function print(): Promise<void> {
    const text = new TranscriptText(worktree, values.full);
    const entries: TranscriptEntry[] = [];
    for await (const entry of readTranscript(id, { follow: values.follow })) {
      if (!values.json) await write("stdout", text.of(entry));
      else if (values.follow) await write("stdout", `${JSON.stringify(entry)}\n`);
      else entries.push(entry);
    }
    if (values.json) return values.follow ? undefined : printJson({ id, entries });
    const { state, error, reasons } = await getAttempt(id);
    if (state === "interrupted" || error?.code === "OWNER_DIED")
      say(`attempt ${id} was interrupted: ${reasons[0]?.message ?? error?.message}`);
  }
  await Promise.race([print(), interrupts.first]);
  return EXIT.ok;
}

function exitCodeOf(attempt: WaitedAttempt): number {
  const { ok, error, cause, program, state } = attempt;
  if (ok) return EXIT.ok;
  if (!error) return state === "interrupted" ? EXIT.hawserFailed : exitCodeOfCheck(attempt);
  const thrown = new HawserError(error.code as ErrorCode, error.message, { program });
  return exitCodeOfAttempt(Object.assign(thrown, cause && { agent: { cause } }));
}

/** The foreground run gives the cause and the program as parts of its error. */
function documentOf({ cause, program, ...attempt }: WaitedAttempt): object {
  return { ...attempt, error: attempt.error && { ...attempt.error, cause, program } };
}

async function report(attempt: WaitedAttempt, isSingle: boolean): Promise<void> {
  const { id, ended, ok, state, error, answer, check } = attempt;
  if (!ended) return say(`attempt ${id} is still ${state}, and goes on. To stop it: hawser agent stop ${id}`);
  if (!isSingle) {
    const why = error ? `: ${error.message.split("\n", 1)[0]}` : check ? `. ${checkSentence(check)}` : ".";
    return write(
      "stdout",
      `${escapeControls(`${id} ${ok ? "succeeded" : error ? errorWord(error) : "failed"}${why}`)}\n`,
    );
  }
  if (error) say(clean(error.message));
  else if (answer !== null)
    await write("stdout", (process.stdout.isTTY ? clean(answer) : answer).replace(/\n?$/, "\n"));
  for (const line of describeEnd(attempt, attempt)) say(escapeControls(line));
}
