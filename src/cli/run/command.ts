import { execute } from "../../commands/execute.js";
import { describeLeases } from "../../core/cancelled.js";
import { shorten } from "../../core/words.js";
import { plan } from "../../exec/plan.js";
import type { Command, Result, RunOptions } from "../../exec/types.js";
import { clean } from "../../output/clean.js";
import { isAboutCleaning } from "../../output/losses.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { exitCodeOfOutcome } from "../exit-codes.js";
import type { Interrupts } from "../interrupts.js";
import { awaitReader, printJson, say } from "../io/print.js";
import { lendTerminal, ownTerminalSize } from "../io/pty.js";
import { ownStdin, stdinIsNull, streamOutput } from "../io/stdio.js";
import { throwWithFlagNames } from "../sandbox-flags.js";
import { subcommand } from "../subcommand.js";
import { commandOf, howToWrite, optionsOf, RUN_FLAGS, type RunArguments } from "./flags.js";

const MAX_LEFTOVERS_SHOWN = 20;
const MAX_COMMAND_SHOWN = 120;

export const run = subcommand({
  name: "run",
  afterOperand: howToWrite("hawser run"),
  intro: `Usage:
  hawser run [FLAGS] 'SCRIPT'
  hawser run [FLAGS] -- PROGRAM ARG…

Runs a bash script or a program, and stops the processes that it leaves behind.`,
  flags: RUN_FLAGS,
  notes: `Exit code: the command's own; 124 timed out; 125 hawser failed; 126 the program
cannot be run; 127 the program was not found; 128+n ended by signal n; 137
killed at --max-memory, --max-processes or --max-cpu.`,

  run(parsed, interrupts) {
    // The title hides the script from the process list, where a `pkill -f` in the script would match hawser.
    hideArgumentsBehind("hawser run");
    const options = optionsOf(parsed);
    return runToEnd(commandOf(parsed, "hawser run"), options, parsed, interrupts);
  },
});

/** Runs the command, prints its result, and resolves to the exit code. */
export async function runToEnd(
  command: Command,
  options: RunOptions,
  parsed: RunArguments,
  interrupts: Interrupts,
): Promise<number> {
  const { detach, json } = parsed.values;
  const pty = parsed.values.pty && ownTerminalSize();
  if (detach)
    return (await import("./detach.js"))
      .runDetached(command, { ...options, pty }, json, interrupts)
      .catch(throwWithFlagNames);
  const output: RunOptions = json ? { keepSpill: true } : streamOutput(options, interrupts);
  const display = options.checkpoint ? new (await import("./checkpoint.js")).CheckpointDisplay() : undefined;
  const execution = execute(
    plan(
      command,
      {
        ...options,
        ...output,
        pty,
        stderr: options.stderr ?? (pty ? undefined : output.stderr),
        stdin: pty || !stdinIsNull() ? ownStdin() : undefined,
      },
      { onCheckpointProgress: display?.onProgress },
    ),
  );
  void interrupts.first.then(() => execution.stop("aborted"));
  void interrupts.second.then(() => {
    execution.stop("aborted", 0);
    execution.leases.abandonWait();
  });
  // The terminal is lent only after the checkpoint, because Ctrl-C is then a key for the command.
  const hasStarted = !display || (await display.showUntilStart(execution));
  const ending = pty && hasStarted ? lendTerminal(execution, !json) : execution.result;
  const result = await (display?.finish(ending, interrupts) ?? ending).catch(throwWithFlagNames);

  if (json) await awaitReader(printJson(result), interrupts);
  for (const line of notices(result, parsed, json ? undefined : display?.notices(result))) say(line);
  if (!json && (result.denials?.length || result.outcome.kind === "limit"))
    for (const line of (await import("./confinement.js")).confinementNotices(result)) say(line);
  return exitCodeOfOutcome(result.outcome);
}

function* notices(
  { outcome, leftovers, leases, warnings }: Result,
  { values }: RunArguments,
  changes: Iterable<string> = [],
): Generator<string> {
  if (!values.json && outcome.kind === "timeout") yield `timed out after ${values.timeout} (--timeout)`;
  if (!values.json && outcome.kind === "idle") yield `no output for ${values["idle-timeout"]} (--idle-timeout)`;
  if (!values.json && outcome.kind === "stopped") yield "stopped by hawser stop, or with the job around it";
  for (const { pid, command, fate } of leftovers.slice(0, MAX_LEFTOVERS_SHOWN)) {
    const shown = shorten(clean(command.replace(/\s+/g, " ")), MAX_COMMAND_SHOWN);
    yield `${fate === "survived" ? "could not stop" : fate} leftover ${pid}: ${shown}`;
  }
  if (leftovers.length > MAX_LEFTOVERS_SHOWN) yield `and ${leftovers.length - MAX_LEFTOVERS_SHOWN} more leftovers`;
  if (leftovers.some(({ fate }) => fate === "kept"))
    yield "to stop a kept leftover, give hawser stop the id that hawser ps shows";
  yield* describeLeases(leases, MAX_LEFTOVERS_SHOWN);
  yield* changes;
  for (const warning of warnings) {
    // A pending write is flushed before the exit. Only --json cleans the output, and the JSON holds that warning.
    if (warning.code !== "OBSERVER_ABANDONED" && !isAboutCleaning(warning)) yield warning.message;
  }
}
