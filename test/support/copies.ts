// Other copies of hawser: this build in another place, and a build of the last release.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { scratchFolder } from "./outside.js";
import { ROOT } from "./programs.js";

const RELEASED_COMMIT = "ecc8637";
const RELEASED = `${ROOT}node_modules/.cache/released-${RELEASED_COMMIT}`;

/** A shallow clone lacks the release. */
export const hasRelease = spawnSync("git", ["cat-file", "-e", RELEASED_COMMIT], { cwd: ROOT }).status === 0;

/** Copies what an install has of a package, without any node_modules. */
export function copyPackage(from = ROOT, to = scratchFolder()) {
  const filter = (path) => !path.endsWith("dist/types");
  for (const part of ["package.json", "dist", "native"]) {
    cpSync(`${from}/${part}`, `${to}/${part}`, { recursive: true, filter });
  }
  return to;
}

/** Builds the release from the repository's history, once. It uses the checkout's node_modules. */
export function releasedPackage() {
  if (existsSync(RELEASED)) return RELEASED;
  const fresh = `${RELEASED}.${process.pid}`;
  rmSync(fresh, { recursive: true, force: true });
  mkdirSync(fresh, { recursive: true });
  const parts = "package.json tsconfig.json src native scripts";
  execFileSync("bash", ["-eo", "pipefail", "-c", `git archive ${RELEASED_COMMIT} ${parts} | tar -x -C "$0"`, fresh], {
    cwd: ROOT,
  });
  // The old sources are built with today's packages, so csv-stringify is a devDependency for their sake alone.
  symlinkSync(`${ROOT}node_modules`, `${fresh}/node_modules`);
  execFileSync(process.execPath, ["scripts/build.js"], { cwd: fresh });
  renameSync(fresh, RELEASED);
  return RELEASED;
}
