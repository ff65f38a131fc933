import { hint } from "../../core/words.js";
import { splitAction, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { loadOnDemand, printHelp } from "../subcommand.js";
import { PIPELINE_FLAGS } from "./flags.js";

const runPipeline = () => import("./run-pipeline.js");
const manage = () => import("./manage.js");
const ACTIONS = loadOnDemand({
  run: runPipeline,
  resume: runPipeline,
  check: runPipeline,
  list: manage,
  show: manage,
  logs: manage,
  cancel: manage,
  diff: manage,
  branch: manage,
  prune: manage,
  worker: () => import("./worker.js"),
});

const INTRO = `Usage: hawser pipeline ACTION

  run FILE [--id ID] [--input NAME=VALUE]…
                             check out a commit, and run the file's steps in it
  resume [--retry-failed] ID continue a run, without repeating finished steps;
                             --retry-failed also runs the failed steps again
  check FILE [--input NAME=VALUE]…
                             validate the file, and run nothing
  list                       list past and running runs
  show ID                    show a run and its steps
  logs [-f] ID [STEP]        print the output of the steps; -f follows it
  cancel ID                  cancel a run, and wait until it has ended
  diff [--stat] [--step NAME [--attempt N]] ID
                             print the run's changes as a patch; with --step,
                             up to that step, even if it was interrupted
  branch [--repo DIR] [--step NAME [--attempt N]] ID NAME
                             make a branch of those changes, with their commits
  prune [--dry-run] [--older-than TIME | ID…]
                             remove ended runs with their logs and snapshots
                             (default: those older than 7d)
  worker --temporal ADDRESS [--concurrency N]
                             run steps for a Temporal server`;

const NOTES = `Exit code of run and resume: 0 passed; 1 a step failed; 75 the infrastructure
failed, so the code neither passed nor failed; 130 cancelled; 125 hawser failed,
or the file is not valid. prune exits with 1 if a run could not be pruned.`;

export async function pipeline(args: string[], interrupts: Interrupts): Promise<number> {
  if (args.includes("--help") || args.includes("-h"))
    return printHelp({ intro: INTRO, flags: PIPELINE_FLAGS, notes: NOTES });
  const [name = "", others] = splitAction(args, PIPELINE_FLAGS);
  const action = ACTIONS.get(name);
  if (action) return action(others, interrupts);
  const problem = name ? `Unknown action "${name}"` : "hawser pipeline needs an action";
  throw usageError(`${problem}. ${hint(name, [...ACTIONS.keys()])}`);
}
