// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are bash's expansions
// The line of bash around every script. The script is in no command line, where `pkill -f` and other users would see it.

import { FULL, type FullStart, RESTORE_VARIABLE, RUN_RESTORE, readRestore, setStatus } from "./full-state.js";
import * as oldBash from "./old-bash.js";
import {
  CLOSE_OTHERS,
  EXPORTED,
  keepDescriptor,
  quickSave,
  type SaveLines,
  SCRIPT_FD,
  stateDescriptorsFor,
  unseenSave,
} from "./state-saving.js";

type Save = (fds: readonly number[], lines: SaveLines) => string;
type Source = "descriptor" | "argument" | "later";
type Approach = { trap: Save | undefined; saveAtEnd: boolean };

/** Most of a shell's scripts have the same wrapper. */
const recentWrappers = new Map<string, string>();
const MAX_RECENT_WRAPPERS = 16;

/**
 * Reads the script up to a NUL, so half of one never runs, into the variable where `bash -c` would have it. Running
 * /dev/fd/N instead would change `$0` and leave the descriptor open. `\builtin` passes over aliases and functions.
 */
const READ = `IFS= \\builtin read -u ${SCRIPT_FD} -rd "" BASH_EXECUTION_STRING || \\builtin exit 125`;
/** A bash that was started ahead of its script waits on this descriptor. */
const GATE_FD = 62;
/** The one variable that differs for each of a shell's commands, and that cannot be chosen ahead. */
export const LATE_VARIABLE = "HAWSER_GIT_OWN";
const readGate = (name: string) => `IFS= \\builtin read -u ${GATE_FD} -r ${name} || \\builtin exit 125`;
/** `declare -p` shows `SECONDS` differently after its first use, so a shell's bash uses it whether or not it waits. */
const READ_CLOCK = "((SECONDS|1))";
/** The assignment also restarts the clock of `printf '%(%s)T' -2`. */
const RESTART_CLOCK = `SECONDS=0; ${READ_CLOCK}`;
/** With any EXIT trap, bash handles signals as it does with the usual one, and does not `exec` its last command. */
const EMPTY_TRAP = "\\builtin trap '#' EXIT";
/** Takes the place of READ when the script is the first argument. */
const TAKE_ARGUMENT = "BASH_EXECUTION_STRING=$1; \\builtin shift";
/** With a full state, the second argument sets the exported variables, before any of them becomes readonly. */
const TAKE_ARGUMENTS = 'BASH_EXECUTION_STRING=$1; \\builtin eval "$2"; \\builtin shift 2';
/** A user's own sandbox may have closed the descriptor. */
const HAS_DESCRIPTOR = `{ \\builtin true >&${SCRIPT_FD}; } 2>&-`;
/** `command` passes over a function named `exec`. Under `builtin`, the redirections would not last. */
const EXEC = "\\command exec";
const OLD_EXEC = "\\exec";
const EVALUATE = '\\builtin eval -- "$BASH_EXECUTION_STRING"';

// A script ends with NUL here. These patterns only choose between ways to save the state. A needless match costs a fork or two.
/** The script runs code that is not in its own text. */
const INCLUDES = /\b(?:source|eval)\b|(?:^|[\s;&|({])\.\s/;
const SETS_TRAPS = /\btrap\b/;
/** The script may watch the commands that run after it, or redefine them. `set -euo pipefail` does neither. */
const WATCHES = /\b(?:shopt|alias|enable|builtin)\b|\bset\b(?![ \t]+[-+][eu]*(?:o pipefail)?[ \t]*[;\n&])/;
/** `set -v` echoes the text of an EXIT trap as it runs, and `trap` lists it. */
const SHOWS_TRAP = /\bset[ \t][^\n;]{0,40}(?:-[a-zA-Z]*v|verbose)|\btrap(?:[ \t]+-p|[ \t]*[\0\n;&|)>`])/;
const ENDS_EARLY = /\b(?:exit|errexit|nounset)\b|\bset[ \t][^\n;]{0,40}-[a-zA-Z]*[eu]|\$\{\w+:?\?/;

export const PLAIN_WRAPPER = wrap([READ, close(EXEC)], [READ, oldBash.UNSHADOW_EXEC, close(OLD_EXEC)]);

/**
 * A wrapper that ends by writing the shell's state. It does so from an EXIT trap, and also at the script's end if that
 * trap may be gone by then. From `"argument"`, the script is the first argument, and the descriptor serves only the state.
 * From `"later"`, bash first waits for a line with `LATE_VARIABLE`, and for a full state, a line with the length of `restore`.
 * One more line says that the script has no state to report.
 */
export function capturingWrapper(
  script: string,
  oldDirectory: string | undefined,
  full: FullStart | undefined,
  from: Source = "descriptor",
): string {
  const code = full ? script + full.reach : script;
  const [approach, fds] = [approachFor(code), stateDescriptorsFor(code)];
  const length = from === "later" ? `"$${RESTORE_VARIABLE}"` : (full?.restore.length ?? 0);
  const start = full && `${length} ${full.status} ${full.hasLongAlias}`;
  const key = `${from} ${approach.trap === quickSave} ${!approach.trap} ${approach.saveAtEnd} ${fds} ${start} ${oldDirectory ?? ""}`;
  const known = recentWrappers.get(key);
  if (known) return known;
  if (recentWrappers.size >= MAX_RECENT_WRAPPERS) recentWrappers.clear();
  const wrapper = buildWrapper(from, approach, fds, oldDirectory, full && { ...full, length });
  recentWrappers.set(key, wrapper);
  return wrapper;
}

function buildWrapper(
  from: Source,
  { trap, saveAtEnd }: Approach,
  fds: readonly number[],
  oldDirectory: string | undefined,
  full: (FullStart & { length: number | string }) | undefined,
): string {
  const lines = full ? FULL : EXPORTED;
  const ifOpen = from === "argument" ? `${HAS_DESCRIPTOR} && ` : "";

  function stepsFor(isRecent: boolean): string[] {
    const exec = isRecent ? EXEC : OLD_EXEC;
    const take = [from === "argument" ? (full ? TAKE_ARGUMENTS : TAKE_ARGUMENT) : READ];
    if (full) take.push(ifOpen + readRestore(full.length, isRecent));
    const keep = [...(isRecent ? [] : [oldBash.UNSHADOW_EXEC]), ifOpen + keepDescriptor(exec, fds)];
    const restore = !isRecent && oldDirectory ? [oldBash.restoreOldDirectory(quoted(oldDirectory))] : [];
    if (full) restore.push(RUN_RESTORE);
    const setTrap = trap
      ? [`\\builtin trap ${quoted((isRecent ? exitTrap : oldExitTrap)(trap, fds, lines))} EXIT`]
      : [];
    const status = full ? [setStatus(full)] : [];
    if (from !== "later") return [...take, ...keep, close(exec), READ_CLOCK, ...restore, ...setTrap, ...status];
    const wait = [readGate(LATE_VARIABLE), ...(full ? [readGate(RESTORE_VARIABLE)] : []), RESTART_CLOCK];
    // All that can come before the wait does. A trap must not report a full state that is only half restored.
    const [early, late] = full ? [[], restore] : [[...restore, ...setTrap], []];
    const woken = (traps: string[]) =>
      [...take, `${close(exec)} ${GATE_FD}<&-`, ...late, ...traps, ...status].join("; ");
    const [stateless, usual] = [woken(trap ? [EMPTY_TRAP] : []), woken(full ? setTrap : [])];
    return [...keep, ...early, ...wait, `if \\builtin read -u ${GATE_FD} _; then ${stateless}; else ${usual}; fi`];
  }

  const wrapped = wrap(stepsFor(true), stepsFor(false)) + (full?.hasLongAlias ? oldBash.EXTRA_LINE : "");
  if (!saveAtEnd) return wrapped;
  // `&&` keeps a failed status from the ERR trap, and a definition is the one command that the DEBUG trap does not see.
  return `${wrapped}; ${silently(`${unseenSave(fds, lines)} && ( _() { :; } )`)}`;
}

/** The lines of the wrapper's own that bash may print for this script, in `set -v` or `trap -p`. */
export function echoesOfWrapper(script: string, full: FullStart | undefined): string[] {
  const [code, lines] = full ? [script + full.reach, FULL] : [script, EXPORTED];
  if (approachFor(code).trap !== unseenSave) return [];
  const fds = stateDescriptorsFor(code);
  const traps = [exitTrap(unseenSave, fds, lines), oldExitTrap(unseenSave, fds, lines)];
  return traps.flatMap((trap) => [`trap -- ${quoted(trap)} EXIT`, trap]);
}

function approachFor(script: string): Approach {
  const includes = INCLUDES.test(script);
  if (!includes && SHOWS_TRAP.test(script) && !ENDS_EARLY.test(script)) return { trap: undefined, saveAtEnd: true };
  const saveAtEnd = includes || SETS_TRAPS.test(script);
  return { trap: saveAtEnd || WATCHES.test(script) ? unseenSave : quickSave, saveAtEnd };
}

/**
 * Setting up inside one `eval` lets its last argument give `$_` back the value with which bash started. Bash also parses
 * only the steps for its own version.
 */
function wrap(recent: string[], old: string[]): string {
  const setUp = (steps: string[]) => `\\builtin eval ${quoted(`${steps.join("; ")} #`)} "\${_//$'\\n'}"`;
  return `if ${oldBash.IS_RECENT}; then ${setUp(recent)}; else ${setUp(old)}; fi; ${EVALUATE}`;
}

function close(exec: string): string {
  return `${exec} ${SCRIPT_FD}<&-`;
}

/** `!` keeps a failure from changing the exit code under `set -e`. */
function exitTrap(save: Save, fds: readonly number[], lines: SaveLines): string {
  return silently(`! ${save(fds, lines)}`);
}

/** Like the save, the mending of the exit code hides in a subshell if the script could notice it. */
function oldExitTrap(save: Save, fds: readonly number[], lines: SaveLines): string {
  const { MEND_EXIT_CODE, NOTE_BY_REDIRECTION, NOTE_LAST_COMMAND } = oldBash;
  if (save === quickSave) return silently(`${NOTE_LAST_COMMAND}; ! ${save(fds, lines)}; ${MEND_EXIT_CODE}`);
  return silently(
    `! ${save(fds, lines)}; ( ${MEND_EXIT_CODE} ) ${NOTE_BY_REDIRECTION} ${CLOSE_OTHERS} || \\builtin exit "$?"`,
  );
}

/** A CHLD trap runs at the end of the inner group, while the output is still discarded. */
function silently(commands: string): string {
  return `{ { ${commands}; }; } >/dev/null 2>&1`;
}

export function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
