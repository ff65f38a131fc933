import type { TreeRequest } from "./backend.js";

const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

/** As in native/request.h. */
export const SCRIPT_FD = 61;

/**
 * Reads the script up to a NUL, so half of one never runs, into the variable where `bash -c` would
 * have it. Running /dev/fd/N instead would change `$0` and leave the descriptor open.
 */
const READ = `IFS= read -u ${SCRIPT_FD} -rd '' BASH_EXECUTION_STRING || exit 125`;
const CLOSE = `exec ${SCRIPT_FD}<&-`;
const EVALUATE = 'eval -- "$BASH_EXECUTION_STRING"';

/** Bash reads ~/.bashrc when stdin is a socket or SSH_CLIENT is set, unless told not to. */
const BASH = ["bash", "--norc", "-c"] as const;

export type Program = Pick<TreeRequest, "argv" | "script" | "searchPath">;

/** Bash is ours to find: neither the command's PATH nor its directory decides which one runs. */
export function bashScript(script: string, ownersPath: string | undefined): Program {
  const folders = (ownersPath ?? "").split(":").filter((folder) => folder.startsWith("/"));
  const searchPath = [...folders, DEFAULT_PATH].join(":");
  return { argv: [...BASH, `${READ}; ${CLOSE}; ${EVALUATE}`], script: `${script}\0`, searchPath };
}

/**
 * The arguments of a bash that ends by writing its directory and exported variables, each followed by NUL:
 * into its keeper's memory, or back on the script's descriptor. It does so from an EXIT trap, for `exit` and
 * `set -e`, and at the script's end, in case the script has set a trap of its own.
 */
export function capturingState(target: "keeper" | "descriptor"): Program["argv"] {
  const [redirect, close] = target === "keeper" ? ['>|"/proc/$PPID/fd/3"', `${CLOSE}; `] : [`>&${SCRIPT_FD}`, ""];
  const dump = `{ builtin pwd; builtin printf '\\0'; builtin declare -px; builtin printf '\\0'; } ${redirect}`;
  // Inside a function of the script's, the dump would have that function's local variables.
  const body = `set -- "$?"; __hawser_save() { :; }; trap '' XFSZ; [[ \${FUNCNAME[1]-} ]] || ${dump}; return "$1"`;
  const define = `__hawser_save() { ${body}; }`;
  const save = "{ __hawser_save && :; } 2>/dev/null";
  return [...BASH, `${READ}; ${close}${define}; trap '${save}' EXIT; ${EVALUATE}; ${save}`];
}

/** A subshell has the command line of the bash that forked it, which says nothing to a reader. */
export function readableCommand(commandLine: string): string {
  return commandLine.startsWith(`${BASH.join(" ")} ${READ}`) ? "bash (a part of the script)" : commandLine;
}

export function plainProgram(argv: Program["argv"], commandPath: string | undefined): Program {
  return { argv, script: undefined, searchPath: commandPath ?? DEFAULT_PATH };
}
