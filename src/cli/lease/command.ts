import { duration } from "../../core/units.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { usageError } from "../flags.js";
import { say } from "../io/print.js";
import { runToEnd } from "../run/command.js";
import { commandOf, howToWrite, optionsOf, RUN_FLAGS } from "../run/flags.js";
import { subcommand } from "../subcommand.js";

const USAGE = "hawser lease --cancel 'SCRIPT'";

export const lease = subcommand({
  name: "lease",
  afterOperand: howToWrite(USAGE),
  intro: `Usage:
  ${USAGE} [FLAGS] -- PROGRAM ARG…
  ${USAGE} [FLAGS] 'SCRIPT'

Runs a command that starts work on another service. Unless the command exits
with 0, hawser runs the cancel script, even if this process is killed. The
command and both scripts find a name for the work in $HAWSER_LEASE.`,
  flags: {
    cancel: { value: "SCRIPT", help: "the script that cancels the work; it may run more than once" },
    confirm: { value: "SCRIPT", help: "a script that exits with 0 once the work is over" },
    "cancel-timeout": { value: "TIME", help: "the limit for both scripts together (default: 5s)" },
    "frozen-after": { value: "TIME", help: 'cancel if hawser is suspended for this long, or "none" (default: 10s)' },
    ...RUN_FLAGS,
  },
  notes: "The exit codes are those of hawser run.",

  run(parsed, interrupts) {
    const { values } = parsed;
    hideArgumentsBehind("hawser lease");
    if (!values.cancel?.trim()) throw usageError(`--cancel needs a script. Write: ${USAGE} -- PROGRAM ARG…`);
    if (values.confirm?.trim() === "")
      throw usageError("--confirm is empty, so it would confirm anything. Give it a script.");
    const cancelTimeoutMs = duration("--cancel-timeout", values["cancel-timeout"], 1);
    if (cancelTimeoutMs === Infinity)
      throw usageError("--cancel-timeout needs a duration, such as 5s, because every cancel must have a time limit.");
    const frozenMs = duration("--frozen-after", values["frozen-after"], 1);
    const lease = { cancel: values.cancel, confirm: values.confirm, cancelTimeoutMs, frozenMs };
    const options = { ...optionsOf(parsed), lease };
    void interrupts.first.then(() => say("cancelling. A second interrupt leaves the rest to the supervisor."));
    return runToEnd(commandOf(parsed, USAGE), options, parsed, interrupts);
  },
});
