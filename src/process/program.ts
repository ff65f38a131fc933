import type { TreeRequest } from "./backend.js";

const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

/**
 * Reads the script up to a NUL, so half of one never runs, into the variable where `bash -c` would
 * have it. Running /dev/fd/3 instead would change `$0` and leave the descriptor open.
 */
const BOOTSTRAP = `IFS= read -rd '' BASH_EXECUTION_STRING <&3 || exit 125; exec 3<&-; eval -- "$BASH_EXECUTION_STRING"`;

/** Bash reads ~/.bashrc when stdin is a socket or SSH_CLIENT is set, unless told not to. */
const BASH = ["bash", "--norc", "-c", BOOTSTRAP] as const;

export type Program = Pick<TreeRequest, "argv" | "script" | "searchPath">;

/** Bash is ours to find: neither the command's PATH nor its directory decides which one runs. */
export function bashScript(script: string): Program {
  const folders = (process.env.PATH ?? "").split(":").filter((folder) => folder.startsWith("/"));
  return { argv: BASH, script: `${script}\0`, searchPath: [...folders, DEFAULT_PATH].join(":") };
}

/** A subshell has the command line of the bash that forked it, which says nothing to a reader. */
export function readableCommand(commandLine: string): string {
  return commandLine === BASH.join(" ") ? "bash (a part of the script)" : commandLine;
}

export function plainProgram(argv: Program["argv"], commandPath: string | undefined): Program {
  return { argv, script: undefined, searchPath: commandPath ?? DEFAULT_PATH };
}
