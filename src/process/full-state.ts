// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are bash's expansions
// The lines of bash with which a script takes on a shell's full state, and reports it. src/shell/full has the owner's side.
import { type SaveLines, SCRIPT_FD } from "./state-saving.js";

/** What a script of a shell with `state: "full"` starts from. */
export interface FullStart {
  /** One line of bash, in ASCII, that sets the state up. It follows the script on its descriptor, and so is in no command line. */
  restore: string;
  /** The saved code that the script may run, such as the functions that it calls. */
  reach: string;
  /** The value of `$?` when the script starts. */
  status: number;
  /** Whether the script may use an alias of several lines. */
  hasLongAlias?: boolean;
  /** Whether bash runs with `-i`, without which most rc files do nothing. */
  isInteractive?: boolean;
}

export const EMPTY_START: FullStart = { restore: "", reach: "", status: 0 };

/** The variable that holds `restore` until that code runs. */
export const RESTORE_VARIABLE = "__hawser_restore";

/** Bash 3.2 shows no attributes unless it is given names, and lists a variable with no value only by its attribute. */
const ALL_VARIABLES =
  "if ((BASH_VERSINFO>3)); then \\builtin declare -p; else \\builtin set -B; " +
  "\\builtin eval '\\builtin declare -p' '\"${!'{{A..Z},{a..z},_}'@}\"'; \\builtin declare -px; \\builtin declare -pr; fi";

/** A NUL ends each field. src/shell/full/report.ts reads them in this order. */
const FIELDS = [
  '\\builtin pwd; \\builtin printf "\\0%s\\0" "${BASH_VERSION-} ${SHELLOPTS-}"',
  "[[ ${__hawser[4]-} ]] || \\builtin shopt -p",
  `\\builtin unset BASH_EXECUTION_STRING; ${ALL_VARIABLES}`,
  '\\builtin umask; \\builtin printf "%q\\n" "${DIRSTACK[@]-}"',
  '\\builtin printf "%q " -- ${1+"$@"}',
  "\\builtin alias -p",
  "\\builtin declare -F",
  "\\builtin declare -f",
];
const END_FIELD = '; \\builtin printf "\\0"; ';

/** The first entry of `FIELDS` writes two fields. */
export const FULL_STATE_FIELDS = FIELDS.length + 1;

export const FULL: SaveLines = {
  dump: `${FIELDS[0]}; ${FIELDS.slice(1).join(END_FIELD)}${END_FIELD.slice(0, -2)}`,
  // POSIX mode changes some `shopt` options for good. So it is entered only if `builtin` is a function, and the options
  // are then left out of the state.
  unshadow: [
    '__hawser=("$?" "${POSIXLY_CORRECT+set}" "" "" shadowed)',
    '\\builtin eval "__hawser[4]="',
    "[[ ! ${__hawser[4]} ]] || { POSIXLY_CORRECT=${POSIXLY_CORRECT-}; \\unset -f builtin; " +
      "[[ ${__hawser[1]} ]] || \\builtin unset POSIXLY_CORRECT; }",
    "\\builtin trap - DEBUG",
    "\\builtin set +x",
    "\\builtin enable read break pwd printf declare shopt unset umask alias eval",
  ],
};

/** On a socket, only `-N` reads more than a byte at a time. Bash 3.2 lacks it, but reads a line of a file in blocks. */
export function readRestore(length: number | string, isRecent: boolean): string {
  const count = isRecent ? `-rN${length}` : "-r";
  return `IFS= \\builtin read -u ${SCRIPT_FD} ${count} ${RESTORE_VARIABLE}`;
}

export const RUN_RESTORE = `\\builtin eval "\${${RESTORE_VARIABLE}-}"`;

/** A function sets `$?` without the fork of `(exit N)`. */
export function setStatus({ status }: FullStart): string {
  if (status === 0) return "((1))";
  return `__hawser() { \\builtin unset -f __hawser; \\builtin return ${status}; }; __hawser`;
}
