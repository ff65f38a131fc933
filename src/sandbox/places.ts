// Finds the files that a policy is about. rules.ts then turns them into rules, without looking at the disk.
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { HawserError } from "../core/errors.js";
import { stateFolder } from "../core/state.js";
import { cacheFolders } from "../programs/cache-folder.js";
import { findPackageFile } from "../programs/package.js";
import * as defaults from "./defaults.js";
import { isWithin, readSettings, realPath, statusOf, stepsTo } from "./paths.js";
import type { Policy } from "./policy.js";
import {
  findProject,
  gitLayoutFiles,
  gitsOwnPaths,
  linksIn,
  outsideGitFolders,
  searchBelow,
  worktreesOf,
} from "./repository.js";
import { type PathRule, type Places, rulesFor } from "./rules.js";

/** The part of a sandbox that is found once, because a command could afterwards make a path lead elsewhere. */
export interface Roots {
  project: string;
  /** The policy, with no link in the paths that it allows. */
  policy: Policy;
  /** The project, if it is writable, with its git folders, and then the paths of `allowWrite`. */
  writable: string[];
  /** A repository is protected at each of these. */
  repositories: string[];
  /** The protected names that were found below the top. */
  settings: string[];
}

/** `project` is given for a command that narrows its shell's sandbox. `writableBefore` is for an addition to a sandbox. */
export function findRoots(
  given: Policy,
  project = given.project ?? findProject(realPath(given.cwd)),
  writableBefore: readonly string[] = [],
): Roots {
  const git = given.extends === "workspace" ? outsideGitFolders(project) : undefined;
  const workspace = given.extends === "workspace" ? [project, ...(git ? [git.common] : [])] : [];
  let resolved: string[] | undefined;
  const realWritable = () => (resolved ??= [...workspace, ...given.allowWrite].map(realPath));
  const real = (name: "allowWrite" | "allowRead" | "allowUnixSockets") =>
    given[name].map((path) => trustedPath(name, path, realWritable));
  const policy = {
    ...given,
    allowWrite: real("allowWrite"),
    allowRead: real("allowRead"),
    allowUnixSockets: real("allowUnixSockets"),
  };
  const writable = [...workspace, ...policy.allowWrite];
  if (writable.includes("/"))
    throw new HawserError("INVALID_OPTION", "A sandbox cannot make / writable. Run the command in a project's folder.");
  const missing = policy.allowWrite.find(
    (path) => ![...writable, ...writableBefore].some((root) => isWithin(path, root) && statusOf(root)),
  );
  if (missing)
    throw new HawserError("INVALID_OPTION", `allowWrite names ${missing}, which does not exist. Create it first.`);
  const tops = [...workspace.slice(0, 1), ...policy.allowWrite].filter(
    (path) => statusOf(path)?.isDirectory() && !/\/\.git(\/|$)|^\/dev\/(?!shm)/.test(path),
  );
  const below = tops.map(searchBelow);
  const linked = worktreesOf(project).filter(
    (path) => tops.some((top) => isWithin(path, top)) && statusOf(`${path}/.git`),
  );
  const repositories = [...tops, ...linked, ...below.flatMap((found) => found.repositories)];
  const named = [...tops, realPath(given.cwd)].flatMap((top) =>
    defaults.PROTECTED_NAMES.map((name) => `${top}/${name}`),
  );
  return {
    project,
    policy,
    writable,
    repositories: [...new Set([project, ...repositories])],
    settings: [...named, ...below.flatMap((found) => found.settings)],
  };
}

/** `env` is that of the command's owner, and `temp` is the sandbox's temp folder. */
export function findPlaces(
  { policy, project, writable, repositories, settings }: Roots,
  env: NodeJS.ProcessEnv,
  temp: string,
): Places {
  const home = homeOf(env);
  const inHome = (names: string[]) => names.map((name) => join(home, name));
  const configHome = absolute(env.XDG_CONFIG_HOME) ?? `${home}/.config`;
  const config = [env.HAWSER_CONFIG, `${configHome}/hawser`];
  const own = [stateFolder(env), stateFolder(), ...config].flatMap((path) => (path ? resolve(path) : []));
  const programs = [...cacheFolders(), findPackageFile("dist"), findPackageFile("native"), env.HAWSER_KEEPER];
  const caches = Object.entries(defaults.CACHES).map(
    ([name, path]) => [name, realPath(absolute(env[name]) ?? join(home, path))] as const,
  );
  const secrets = [
    ...inHome(defaults.SECRETS_IN_HOME),
    ...inHome(defaults.SETTINGS_WITH_SECRETS).filter((path) => defaults.CREDENTIAL.test(readSettings(path))),
    ...(absolute(env.CARGO_HOME) ? [`${env.CARGO_HOME}/credentials.toml`] : []),
    ...own,
  ];
  const gitConfigs = [
    `${home}/.gitconfig`,
    `${configHome}/git/config`,
    "/etc/gitconfig",
    env.GIT_CONFIG_GLOBAL,
  ].flatMap((path) => absolute(path) ?? []);
  const isCommandsOwn = (worktree: string) =>
    isWithin(worktree, temp) ||
    (isWithin(worktree, project) && !repositories.includes(worktree) && !/\/\.git\//.test(worktree));
  const inProject = [
    ...new Set([...settings, ...repositories.flatMap((top) => gitsOwnPaths(top, home, gitConfigs, isCommandsOwn))]),
  ];
  const links = inProject
    .filter((path) => !policy.allowWrite.includes(path) && statusOf(path))
    .flatMap((path) => linksIn(realPath(path)))
    .filter((link) => {
      const real = realPath(link);
      return !writable.some((root) => isWithin(root, real));
    });
  const guarded = [
    ...inProject,
    ...links,
    ...gitConfigs,
    ...inHome([...defaults.PROTECTED_NAMES, ...defaults.PROTECTED_IN_HOME]),
    ...own,
    ...programs.flatMap((path) => absolute(path) ?? []),
  ];
  const isWritable = (path: string) => writable.some((root) => isWithin(path, root));
  const mayBeWritable = (path: string) => isWritable(path) || (writable.length > 0 && isWritable(realPath(path)));
  const isAllowed = (path: string) => policy.allowWrite.includes(path);
  const denied = policy.denyRead.map(realPath);
  return {
    writable,
    forbidden: policy.denyWrite.flatMap((path) => stepsTo(path)),
    protected: [...new Set(guarded)]
      .filter((path) => !isAllowed(path) && mayBeWritable(path))
      .flatMap((path) => stepsTo(path))
      .filter((path) => !isAllowed(path)),
    hidden: [...secrets.map(realPath).filter((path) => !isAllowed(path)), ...denied].filter(
      (path) => !policy.allowRead.includes(path),
    ),
    readable: policy.allowRead.filter(statusOf),
    caches: Object.fromEntries(caches.filter(([, path]) => statusOf(path)?.isDirectory())),
  };
}

/** The rules of a sandbox that has not been made, to ask what it would allow. No policy can name a temp folder. */
export function rulesWithoutTemp(roots: Roots): PathRule[] {
  return rulesFor(findPlaces(roots, process.env, "/dev/null"), "/dev/null", []);
}

/** Returns a function whose value changes when the places must be found again. It is cheap enough for every command. */
export function watchPlaces(
  { project, writable }: Roots,
  env: NodeJS.ProcessEnv,
): () => { roots: string; files: string } {
  const home = homeOf(env);
  const settings = defaults.SETTINGS_WITH_SECRETS.map((name) => realPath(join(home, name)));
  const files = [...settings, ...(writable.length > 0 ? gitLayoutFiles(project) : [])];
  return () => ({
    roots: writable.map((path) => statusOf(path)?.ino).join(),
    // Deno's ctime has only whole seconds.
    files: files
      .map((path) => statusOf(path))
      .map((status) => status && `${status.ctimeMs} ${status.mtimeMs} ${status.size}`)
      .join(),
  });
}

function homeOf(env: NodeJS.ProcessEnv): string {
  return realPath(resolve(env.HOME || homedir()));
}

/** An earlier command may have replaced an allowed path with a link to any place. */
function trustedPath(name: string, path: string, writable: () => readonly string[]): string {
  const real = realPath(path);
  const steps = stepsTo(path).slice(0, -1);
  if (steps.length === 0) return real;
  const root = writable().find((folder) => steps.some((link) => isWithin(dirname(link), folder)));
  if (root === undefined || isWithin(real, root)) return real;
  const message = `${name} names ${path}, which leads to ${real} through a link that a command could have made. Name that path itself.`;
  throw new HawserError("INVALID_OPTION", message);
}

function absolute(path: string | undefined): string | undefined {
  return path && isAbsolute(path) ? resolve(path) : undefined;
}
