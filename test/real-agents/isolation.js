import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";

/** Throws unless run.js set this process up. */
export function assertIsolated() {
  const advice = "Run these checks with `npm run test:real-agents`.";
  const devices = readFileSync("/proc/net/dev", "utf8").match(/[^\s:]+(?=:)/g);
  assert.deepEqual(devices, ["lo"], `There is a network besides loopback. ${advice}`);
  assert(commandOf(1).includes("exit $? hawser-real-agents"), `This is not the checks' own pid namespace. ${advice}`);
  // Only names, so that a failure prints no secret. The rest are the shell's and vitest's.
  const known =
    /^(PATH|HOME|TMPDIR|HAWSER_HOME|PWD|SHLVL|_|VITEST.*|TEST|NODE_ENV|MODE|DEV|PROD|SSR|BASE_URL|FORCE_TTY|NO_COLOR)$/;
  const inherited = Object.keys(process.env).filter((name) => !known.test(name));
  assert.deepEqual(inherited, [], `The environment was not built from nothing. ${advice}`);
  assert.deepEqual(readdirSync(process.env.HOME), [], `The home folder is not empty. ${advice}`);
}

/** The command lines of all that runs in the namespace. */
export function commands() {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map(commandOf);
}

function commandOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return "";
    throw error;
  }
}
