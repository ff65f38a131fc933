import { realpathSync } from "node:fs";
import { isAbsolute } from "node:path";
import { debugEnvironment } from "../core/debug.js";
import { errnoOf, HawserError } from "../core/errors.js";
import { MARKER_VARIABLE } from "../core/identity.js";
import { MAX_PATH_CHARACTERS } from "../core/size-limits.js";
import { stateFolder } from "../core/state.js";
import { invalid, systemText } from "../core/validate.js";
import { shorten } from "../core/words.js";
import { directoryError } from "../process/start-error.js";
import { keepGitInForeground } from "./git-upkeep.js";
import type { Env } from "./types.js";

/** Merges `inherited`, `base`, `changes` and the marker, in that order. Also returns the PATH and state folder. */
export function commandEnvironment(
  changes: Env | undefined,
  marker: string,
  base: Env,
  inherited: Env,
): { env: string[]; path: string | undefined; home: string } {
  const variables = new Map<string, string | undefined>();
  // `Object.keys` is slower on `process.env`, because it looks up each name a second time.
  for (const name of Object.getOwnPropertyNames(inherited)) variables.set(name, inherited[name]);
  if (inherited === process.env && variables.has("HAWSER_DEBUG")) base = { ...debugEnvironment(), ...base };
  const outerTrees = process.env[MARKER_VARIABLE];
  for (const name in base) variables.set(name, base[name]);
  for (const [name, value] of checkedEntries(changes)) variables.set(name, value);
  keepGitInForeground(variables);
  variables.set(MARKER_VARIABLE, outerTrees ? `${outerTrees}:${marker}` : marker);
  const env: string[] = [];
  for (const [name, value] of variables) if (value !== undefined) env.push(`${name}=${value}`);
  const [path, HAWSER_HOME, XDG_STATE_HOME, HOME] = ["PATH", "HAWSER_HOME", "XDG_STATE_HOME", "HOME"].map((name) =>
    variables.get(name),
  );
  return { env, path, home: stateFolderOrNone({ HAWSER_HOME, XDG_STATE_HOME, HOME }) };
}

/** A user with no home directory can still run commands. */
export function stateFolderOrNone(env: NodeJS.ProcessEnv): string {
  try {
    return stateFolder(env);
  } catch {
    return "/dev/null";
  }
}

export function checkedEntries(changes: Env | undefined): [string, string | undefined][] {
  if (changes === undefined) return [];
  if (typeof changes !== "object" || changes === null || Symbol.iterator in changes) {
    throw invalid("env", "a plain object of names and values", changes);
  }
  return Object.entries(changes).map(([name, value]) => {
    if (name === "" || /[=\0]/.test(name)) {
      const shown = JSON.stringify(name.replace(/=.*/s, "=…"));
      throw new HawserError("INVALID_OPTION", `env has the name ${shown}. A name cannot be empty, or hold "=" or NUL.`);
    }
    return [name, value === undefined ? value : systemText(`env.${name}`, value)];
  });
}

/** Avoids `path.resolve`, which treats `link/..` as the link's parent, and `process.cwd()`, which misses a rename. */
export function resolveDirectory(cwd: unknown, base?: string): string {
  const given = cwd === undefined ? "" : systemText("cwd", cwd);
  if (cwd === "") throw new HawserError("INVALID_OPTION", "cwd is empty. Leave it out to use the current directory.");
  if (given.length > MAX_PATH_CHARACTERS) throw directoryError("ENAMETOOLONG", shorten(given, 100));
  if (isAbsolute(given)) return given;
  try {
    const from = base ?? realpathSync.native(".");
    return given && given !== "." ? `${from}/${given}` : from;
  } catch (error) {
    throw directoryError(errnoOf(error) ?? "ENOENT", given || ".");
  }
}
