import { readFileSync } from "node:fs";
import { isatty } from "node:tty";
import { describeLease } from "../core/cancelled.js";
import { HawserError, messageOf } from "../core/errors.js";
import { packageFile } from "../core/package.js";
import { type Interrupts, signalExitCode } from "./interrupts.js";
import { allWritten, awaitReader, printJson, say, WriteFailed, write } from "./terminal.js";

export const EXIT_TIMED_OUT = 124;
export const EXIT_HAWSER_FAILED = 125;
const EXIT_CANNOT_RUN = 126;
const EXIT_NOT_FOUND = 127;

type Subcommand = (args: string[], interrupts: Interrupts) => Promise<number>;

const SUBCOMMANDS = new Map<string, () => Promise<Subcommand>>([
  ["run", async () => (await import("./run.js")).runCommand],
  ["sql", async () => (await import("./sql.js")).sqlCommand],
  ["agent", async () => (await import("./agent.js")).agentCommand],
  ["pipeline", async () => (await import("./pipeline.js")).pipelineCommand],
  ["mcp", async () => (await import("./mcp.js")).mcpCommand],
  ["host", async () => (await import("./host.js")).hostCommand],
  ["logs", async () => (await import("./logs.js")).logsCommand],
  ["attach", async () => (await import("./attach.js")).attachCommand],
  ["lease", async () => (await import("./lease.js")).leaseCommand],
  ["ps", async () => (await import("./ps.js")).psCommand],
  ["stop", async () => (await import("./stop.js")).stopCommand],
  ["reconcile", async () => (await import("./reconcile.js")).reconcileCommand],
  ["doctor", async () => (await import("./doctor.js")).doctorCommand],
]);

const HELP = `hawser runs commands and leaves nothing behind.

Usage:
  hawser run [FLAGS] 'SCRIPT'          run a bash script
  hawser run [FLAGS] -- PROGRAM ARG…   run a program, with no shell
  hawser sql [--db URL] [FLAGS] 'SQL'  run SQL on files or on a server
  hawser agent --with claude 'PROMPT'  run a coding agent in its own worktree
  hawser pipeline run FILE             run durable steps in a checkout
  hawser mcp [FLAGS]                   serve a shell to an MCP client
  hawser host                          serve shells to many clients
  hawser logs [-f] ID                  print the output of a job of the host's
  hawser attach ID                     watch it, and type into it
  hawser lease --cancel 'SCRIPT' …     run a program, and cancel its remote work
  hawser ps [--watch]                  show every job, lease and attempt
  hawser stop ID…                      stop jobs, whichever process owns them
  hawser reconcile [--dry-run]         clean up what a crash left
  hawser doctor                        show the back end and its guarantees
  hawser --version

Each subcommand has --help.
`;

/** Resolves to the exit code, with all output written. */
export async function main(args: string[], interrupts: Interrupts): Promise<number> {
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const code = await dispatch(args, interrupts).catch((error: unknown) =>
    reportFailure(error, flags.includes("--json")),
  );
  await awaitReader(allWritten(), interrupts);
  // A shell goes on with its script after Ctrl-C, unless the child died of it.
  if (interrupts.signal === "SIGINT" && [0, 1, 2].some(isatty)) (await import("../process/guard.js")).dieOf("SIGINT");
  return interrupts.signal ? signalExitCode(interrupts.signal) : code;
}

async function dispatch([name, ...args]: string[], interrupts: Interrupts): Promise<number> {
  const load = SUBCOMMANDS.get(name ?? "");
  if (load) return (await load())(args, interrupts);
  if (name === undefined) {
    await write("stderr", HELP);
    return EXIT_HAWSER_FAILED;
  }
  if (name === "--help" || name === "-h" || name === "help") await write("stdout", HELP);
  else if (name === "--version") {
    const { version } = JSON.parse(readFileSync(packageFile("package.json"), "utf8")) as { version: string };
    await write("stdout", `${version}\n`);
  } else {
    const message = `Unknown subcommand "${name}". There are: ${[...SUBCOMMANDS.keys()].join(", ")}.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  return 0;
}

/** What `--json` prints as `error`. */
export function errorFields(error: unknown): object {
  if (!(error instanceof HawserError)) return { code: "INTERNAL", message: messageOf(error) };
  const { code, message, errno, jobId, serverCode, leases } = error;
  return { code, message, errno, jobId, serverCode, leases };
}

function reportFailure(error: unknown, json: boolean): number {
  const [primary, ...cleanup] = error instanceof AggregateError ? (error.errors as unknown[]) : [error];
  // The reader has all that it wanted, as with `| head`.
  const readerLeft = primary instanceof WriteFailed && (primary.errno === "EPIPE" || primary.errno === "ECONNRESET");
  if (json && !(primary instanceof WriteFailed)) {
    void Promise.allSettled([printJson({ error: errorFields(primary) })]);
  } else if (!readerLeft) say(messageOf(primary));
  if (primary instanceof HawserError) for (const lease of primary.leases ?? []) say(describeLease(lease));
  for (const failure of cleanup) say(messageOf(failure));

  if (readerLeft) return signalExitCode("SIGPIPE");
  return primary instanceof HawserError ? exitCodeOf(primary) : EXIT_HAWSER_FAILED;
}

export function exitCodeOf({ code, program }: HawserError): number {
  if (code === "COMMAND_NOT_FOUND") return EXIT_NOT_FOUND;
  return code === "SPAWN_FAILED" && program !== undefined ? EXIT_CANNOT_RUN : EXIT_HAWSER_FAILED;
}
