// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are bash's expansions
// The lines of bash with which a shell's script reports its state. Bash writes the state back on the descriptor that the
// script came on. The lines must work in every bash from 3.2, which macOS has.

/** The command reads its script from this descriptor. */
export const SCRIPT_FD = 61;

/**
 * Follows the script on its descriptor. Bash writes the state only where it can read this mark, because the script may
 * have closed the descriptor and opened a file of its own under the same number.
 */
export const STATE_MARK = "<hawser>";
/** Takes the place of the mark where no state is wanted. It is as long, so bash does not wait for more. */
export const NO_STATE_MARK = "<silent>";

/** The state is the directory, the exported variables and the version of bash. A NUL ends each of them. */
export const STATE_FIELDS = 3;

/** Under `set -a`, the state includes this variable of the wrapper's. Its other one is an array, which is never exported. */
export const FD_VARIABLE = "_hfd";

/** The lines that depend on how much of its state a shell keeps. */
export interface SaveLines {
  /** Prints the state. */
  dump: string;
  /** Notes `$?` in `__hawser`, and gets the builtins back from a script that has shadowed or is tracing them. */
  unshadow: string[];
}

export const EXPORTED: SaveLines = {
  dump: '\\builtin pwd; \\builtin printf "\\0"; \\builtin declare -px; \\builtin printf "\\0%s\\0" "${BASH_VERSION-}"',
  unshadow: [
    // In POSIX mode, no function can stand in for `unset`.
    '__hawser=("$?" "${POSIXLY_CORRECT+set}") POSIXLY_CORRECT=${POSIXLY_CORRECT-}',
    "\\unset -f builtin",
    "\\builtin trap - DEBUG",
    "\\builtin set +x",
    "[[ ${__hawser[1]-} ]] || \\builtin unset POSIXLY_CORRECT",
    "\\builtin enable read break pwd printf declare",
  ],
};

/** The first is far above the numbers that scripts use. The second serves where `ulimit -n` forbids the first. */
const STATE_FDS = [947, 57];
/** Reading the mark can only block on a pipe or a socket. */
const MARK_WAIT_SECONDS = 2;
/** Under `set -T`, the DEBUG trap sees the first step of the save, and must find nowhere to write. */
export const CLOSE_OTHERS = "3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-";

/** Bash takes a close-on-exec descriptor for one of its own, and would undo a script's `exec 947>file`. */
export function stateDescriptorsFor(script: string): readonly number[] {
  if (!/[<>]/.test(script)) return STATE_FDS;
  const named = new Set(script.match(/\b\d{2,3}(?=[<>])|(?<=[<>]&)\d{2,3}\b/g));
  return STATE_FDS.map((first) => {
    let fd = first;
    while (named.has(String(fd)) && fd > first / 2) fd--;
    return fd;
  });
}

/**
 * Copies the script's descriptor to the first of `fds` that is allowed, and makes the copy close-on-exec. Bash has no
 * command for that. But while it redirects stdout, it keeps the old one as close-on-exec on the first free number from
 * 10, and a duplicate inherits the flag. Bash 3.2 does so only for the three standard descriptors.
 */
export function keepDescriptor(exec: string, fds: readonly number[]): string {
  const copy = fds.map((fd) => `${exec} ${fd}>&10`).join(" || ");
  return `{ { ${copy}; } 10>&- >&-; } >&${SCRIPT_FD} 2>&-`;
}

/** Inside a function of the script's it saves nothing, because the dump would have that function's local variables. */
export function quickSave(fds: readonly number[], lines: SaveLines): string {
  const readMark = `\\builtin read -u"$${FD_VARIABLE}" -t${MARK_WAIT_SECONDS} -n${STATE_MARK.length} "__hawser[2]"`;
  const isMark = `[[ \${__hawser[2]} == *${STATE_MARK.slice(1, -1)}* ]]`;
  const save = `${readMark} && ${isMark} && { ${lines.dump}; } >&"$${FD_VARIABLE}" && \\builtin break`;
  return `{ \\builtin trap "" XFSZ; [[ \${FUNCNAME-} ]] || for ${FD_VARIABLE} in ${fds.join(" ")}; do ${save}; done; }`;
}

/**
 * Saves in a subshell, which costs a fork, and so only for scripts that could notice the difference. A subshell
 * leaves traps, options and `$_` as they are for the script's own EXIT trap. It exits with the status that it found.
 */
export function unseenSave(fds: readonly number[], lines: SaveLines): string {
  const steps = [...lines.unshadow, quickSave(fds, lines), '\\builtin exit "$__hawser"'];
  // The first step is traced. The assignment in this redirection sends that trace to stderr, which is discarded.
  return `( ${steps.join("; ")} ) <"/dev/null\${$:0:(BASH_XTRACEFD=2,0)}" ${CLOSE_OTHERS}`;
}
