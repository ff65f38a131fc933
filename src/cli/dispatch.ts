import { debug } from "../core/debug.js";
import { VERSION } from "../core/version.js";
import { hint } from "../core/words.js";
import { hideArgumentsBehind } from "../platform/title.js";
import { EXIT } from "./exit-codes.js";
import { usageError } from "./flags.js";
import type { Interrupts } from "./interrupts.js";
import { write } from "./io/print.js";
import { loadOnDemand } from "./subcommand.js";

const SUBCOMMANDS = loadOnDemand({
  run: () => import("./run/command.js"),
  undo: () => import("./checkpoints/undo.js"),
  changes: () => import("./checkpoints/changes.js"),
  sql() {
    // The title hides a URL's password from the process list. It is set here, because the SQL code is slow to load.
    hideArgumentsBehind("hawser sql");
    return import("./sql/command.js");
  },
  agent: () => import("./agent/command.js"),
  pipeline: () => import("./pipeline/command.js"),
  mcp: () => import("./mcp/command.js"),
  host: () => import("./host/command.js"),
  logs: () => import("./host/logs.js"),
  attach: () => import("./host/attach.js"),
  lease: () => import("./lease/command.js"),
  ps: () => import("./ps/command.js"),
  stop: () => import("./stop/command.js"),
  reconcile: () => import("./reconcile/command.js"),
  doctor: () => import("./doctor/command.js"),
});

const HELP = `hawser runs commands and leaves nothing behind.

Usage:
  hawser run [FLAGS] 'SCRIPT'          run a bash script
  hawser run [FLAGS] -- PROGRAM ARG…   run a program, with no shell
  hawser changes [ID]                  show what a run with --checkpoint changed
  hawser undo [ID]                     put back the files that it changed
  hawser sql [--db URL] [FLAGS] 'SQL'  run SQL on files or on a server
  hawser agent --with claude 'PROMPT'  run a coding agent in its own worktree
  hawser pipeline run FILE             run resumable steps in a checkout
  hawser mcp [FLAGS]                   serve a shell to an MCP client
  hawser host                          serve shells to many clients
  hawser logs [-f] ID                  print the output of a job
  hawser attach ID                     watch a job, and type into it
  hawser lease --cancel 'SCRIPT' …     cancel a failed program's external work
  hawser ps [--watch]                  show every job, lease and attempt
  hawser stop ID…                      stop jobs, whichever process owns them
  hawser reconcile [--dry-run]         clean up after a crash
  hawser doctor                        show the back end and its guarantees
  hawser --version

For a subcommand's flags and exit codes: hawser SUBCOMMAND --help
`;

export async function dispatch([name, ...args]: string[], interrupts: Interrupts): Promise<number> {
  if (name === "help" && args[0] !== undefined) return dispatch([args[0], "--help"], interrupts);
  const subcommand = SUBCOMMANDS.get(name ?? "");
  if (subcommand) {
    debug("subcommand started", { name });
    return subcommand(args, interrupts);
  }
  if (name === undefined) {
    await write("stderr", HELP);
    return EXIT.hawserFailed;
  }
  if (name === "--help" || name === "-h" || name === "help") await write("stdout", HELP);
  else if (name === "--version") await write("stdout", `${VERSION}\n`);
  else throw usageError(`Unknown subcommand "${name}". ${hint(name, [...SUBCOMMANDS.keys()])}`);
  return EXIT.ok;
}
