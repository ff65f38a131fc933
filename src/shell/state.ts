import { statSync } from "node:fs";
import { dirname } from "node:path";
import { debug } from "../core/debug.js";
import { HawserError } from "../core/errors.js";
import { MARKER_VARIABLE } from "../core/identity.js";
import type { CommandPlan } from "../exec/plan.js";
import type { Env, Outcome } from "../exec/types.js";
import { FD_VARIABLE } from "../process/state-saving.js";
import { type Dump, parseDump } from "./dump.js";

/** Bash's own variables, and those with which a script could run `set -n` or `exit` before every later command. */
export const NOT_CARRIED = new Set([
  "_",
  "SHLVL",
  "PWD",
  "SHELLOPTS",
  "BASHOPTS",
  "BASH_ENV",
  "BASH_EXECUTION_STRING",
  "BASH_XTRACEFD",
  FD_VARIABLE,
  MARKER_VARIABLE,
]);

/** A shell's directory and variables. They live in memory only. */
export class ShellState {
  cwd: string;
  /** The shell's changes to the owner's environment. A removed variable has the value `undefined`. */
  readonly env: Record<string, string | undefined>;
  /** Each variable that a script has changed, with the value that it had before the first change. */
  readonly originals = new Map<string, string | undefined>();

  constructor(cwd: string, env: Env) {
    this.cwd = cwd;
    this.env = Object.assign(Object.create(null), env);
  }

  /**
   * Applies only the script's changes, so that overlapping commands do not undo each other, and a command's own `cwd`
   * and `env` do not last. Returns the reason if the changes cannot be applied.
   */
  takeOver(
    { tree: began, carryStateUntil, confinement }: CommandPlan,
    outcome: Outcome,
    bytes: Buffer | undefined,
    parse: (bytes: Buffer) => Dump | string = parseDump,
  ): string | undefined {
    if (outcome.kind !== "exit") return "the command did not exit by itself";
    if (!bytes && began.isStateless) return undefined;
    const noReport = "the command ended by exec, or exited inside a function or under its own EXIT trap";
    if (!bytes) return began.fullStart ? `${noReport}, or its state is too large` : noReport;
    const dump = parse(bytes);
    if (typeof dump === "string") return dump;
    const { cwd, more } = dump;
    const variables = more ? new Map(dump.variables) : dump.variables;
    // Bash may spell the command's own `cwd` differently, which does not count as a move.
    const moved = cwd !== began.cwd && (began.cwd === this.cwd || !sameFolder(cwd, began.cwd));
    const env = new Map<string, string | undefined>();
    for (const entry of began.env) {
      const name = entry.slice(0, entry.indexOf("="));
      const value = variables.get(name);
      if (value === entry.slice(name.length + 1)) variables.delete(name);
      // Bash passes on a name such as `a.b` without listing it.
      else if (value === undefined && /^[A-Za-z_]\w*$/.test(name) && !NOT_CARRIED.has(name)) env.set(name, undefined);
    }
    for (const [name, value] of variables) if (!NOT_CARRIED.has(name)) env.set(name, value);
    if (!moved && env.size === 0 && (!more?.hasChanges || (carryStateUntil?.aborted && more.isIncidental())))
      return undefined;
    if (carryStateUntil?.aborted) return "the command ended after its caller had stopped waiting for it";
    // A variable such as PATH would run the command's code later, with the shell's greater rights.
    if (confinement?.isNarrower) return "the command had a sandbox of its own";
    if (moved) this.cwd = cwd;
    more?.apply(env);
    const before = new Map(began.env.map((entry) => entry.split(/=(.*)/s, 2) as [string, string]));
    for (const [name, value] of env) {
      if (!this.originals.has(name)) this.originals.set(name, before.get(name));
      this.env[name] = value;
    }
    return undefined;
  }

  /** Moves up to the nearest usable directory. The command is not run, because it could do harm in the wrong place. */
  leaveDirectory({ code, errno }: HawserError): HawserError {
    const path = this.cwd;
    do this.cwd = dirname(this.cwd);
    while (this.cwd !== "/" && folderId(`${this.cwd}/.`) === undefined);
    debug("shell left an unusable directory", { from: path, to: this.cwd, code, errno });
    const problem = code === "CWD_NOT_FOUND" ? "is gone" : `cannot be entered (${errno})`;
    const message = `The shell's directory ${JSON.stringify(path)} ${problem}, so the command did not run. The shell is now in ${JSON.stringify(this.cwd)}.`;
    return new HawserError(code, message, { errno, path });
  }
}

function sameFolder(a: string, b: string): boolean {
  const id = folderId(a);
  return id !== undefined && id === folderId(b);
}

function folderId(path: string): string | undefined {
  try {
    const stat = statSync(path, { bigint: true });
    return stat.isDirectory() ? `${stat.dev}:${stat.ino}` : undefined;
  } catch {
    return undefined;
  }
}
