import { didYouMean } from "../../core/words.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { type Flag, hasFlag, parseFlags, splitAction, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { loadOnDemand, printHelp } from "../subcommand.js";
import { NEW_FLAGS } from "./flags.js";

const manage = () => import("./manage.js");
const runAttempt = () => import("./run-attempt.js");
const control = () => import("./control.js");
const compare = () => import("./compare.js");
const land = () => import("./land.js");
const ACTIONS = loadOnDemand({
  land,
  list: manage,
  show: manage,
  diff: manage,
  compare,
  wait: control,
  logs: control,
  stop: control,
  discard: manage,
  resume: runAttempt,
});
const LATER_ACTIONS = ["compare", "land", "logs", "stop", "wait"];

const INTRO = `Usage:
  hawser agent --with claude|codex|acp|command [FLAGS] 'PROMPT'
                                            run an attempt in a new worktree
  hawser agent list [--all] [--json]        list attempts; --all adds discarded
  hawser agent show [--json] ID             show an attempt and its answer
  hawser agent wait [--timeout TIME] [--json] ID…
                                            wait, and exit as the attempts do
  hawser agent logs [-f] [--full] [--json] ID
                                            print the transcript; -f follows it
  hawser agent stop [--json] ID…            stop attempts, and keep their work
  hawser agent diff [--stat] ID             print the agent's changes as a patch
  hawser agent compare [--json] [ID…]       show attempts side by side (default:
                                            this repository's latest fleet)
  hawser agent resume [FLAGS] ID 'PROMPT'   continue in the same session
  hawser agent land [FLAGS] ID              check the work, and add it to your
                                            branch; see land --help
  hawser agent discard [--force] [--json] ID…
                                            save the work to a ref, and remove
                                            the worktree

If PROMPT is -, the prompt is read from stdin. Put -- before a prompt that is
the name of an action. The start of an ID is enough.`;

const NOTES = `Each flag from --sandbox to --max-cpu has a twin for the set-up alone, such as
--setup-allow-domain or --setup-max-memory. With --sandbox, you must allow the
model's host and the CLI's own files.

An agent may have its own settings: --with claude,model=NAME,bin=PATH,arg=ARG
Each attempt gets a free port in PORT and HAWSER_PORT.

Exit code: 0 done; 1 the agent, the set-up or the check failed; 124 the agent
timed out; 125 hawser failed, or the check could not run; 126 the agent's CLI
cannot be run; 127 it was not found. A fleet exits with 0 if any attempt would.`;

export async function agent(args: string[], interrupts: Interrupts): Promise<number> {
  if (hasFlag(args, "--help", "-h") && args[0] !== "land") {
    const flags = Object.fromEntries(Object.entries<Flag>(NEW_FLAGS).filter(([, { help }]) => help));
    return printHelp({ intro: INTRO, flags, notes: NOTES });
  }
  // The title hides the prompt from the process list, where the agent's `pkill -f` could match hawser.
  hideArgumentsBehind("hawser agent");
  const [word = "", others] = splitAction(args, NEW_FLAGS);
  const action = ACTIONS.get(word);
  // Scripts from before these actions existed may have one of these words as their prompt.
  const isPrompt = LATER_ACTIONS.includes(word) && args.some((arg) => /^--with($|=)/.test(arg));
  if (action && !isPrompt) return action(others, interrupts);
  const parsed = parseFlags("agent", args, NEW_FLAGS);
  const near = parsed.values.with === undefined && /^\w+$/.test(word) && didYouMean(word, [...ACTIONS.keys()]);
  if (near) throw usageError(`Unknown action "${word}". ${near}`);
  return (await runAttempt()).attempt(parsed, interrupts);
}
