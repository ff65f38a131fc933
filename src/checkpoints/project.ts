import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { isWithin, realPath, statusOf } from "../sandbox/paths.js";
import { findProject } from "../sandbox/repository.js";

const holdsHome = (folder: string, home: string): boolean => isWithin(realPath(home), folder);

/** Returns the project of a command that runs in `cwd`, or `undefined` if that is no folder. */
export function projectOf(cwd: string, home = homedir()): string | undefined {
  if (!statusOf(`${cwd}/.`)) return undefined;
  const folder = realpathSync.native(cwd);
  const top = findProject(folder);
  // A repository of dotfiles does not make the home folder the project of everything below it.
  return holdsHome(top, home) ? folder : top;
}

export function refuseHome(project: string, home = homedir()): void {
  if (!holdsHome(project, home)) return;
  const what = project === realPath(home) ? "your home folder" : "above your home folder";
  throw new Error(`${project} is ${what}, which is too much to record. Set the command's cwd to a project's folder.`);
}
