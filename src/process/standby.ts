// A shell's next bash, started ahead of its script. This file decides which scripts such a bash can take.
import { isAbsolute } from "node:path";
import type { TreeRequest } from "./backend.js";
import { waitingArgv } from "./program.js";
import { LATE_VARIABLE } from "./wrapper.js";

/** With one of these, bash's start runs code or depends on more than a keeper watches, or the wait itself would show. */
const ACTS_AT_START =
  /^(?:BASH_ENV|SHELLOPTS|BASHOPTS|BASH_COMPAT|POSIXLY_CORRECT|POSIX_PEDANTIC|SECONDS|TMOUT|BASH_FUNC_(?:builtin|command)[^=]*)=/;
/**
 * With one of these, bash's start loads files that a keeper does not watch. A sandboxed command may even have written
 * them, and their code would then run outside any call.
 */
const LOADS_FILES = /^(?:LD_\w+|GCONV_PATH|LOCPATH|NLSPATH|GLIBC_TUNABLES)=|^(?:LANG|LANGUAGE|LC_\w+)=[^/]*\//;
/** Bash's start reads these, for its libraries, its locale and the user's login shell. */
const START_UP_FILES = ["/etc/ld.so.cache", "/etc/ld.so.preload", "/usr/lib/locale/locale-archive", "/etc/passwd"];
const LATE_ENTRY = `${LATE_VARIABLE}=`;
const ONE_SHORT_LINE = /^[ -~]{0,256}$/;
const OLDPWD = "OLDPWD=";

/** The request for a bash that waits, and the paths at which a change would make a new bash differ from it. */
export interface StandbyRequest extends TreeRequest {
  watchedPaths: readonly string[];
}

/** Returns the request for a bash that can later take scripts like that of `model`, if there can be one. */
export function standbyFor(model: TreeRequest, waitMs: number): StandbyRequest | undefined {
  const { env, cwd } = model;
  if (!canWait(model) || env.some((entry) => ACTS_AT_START.test(entry) || LOADS_FILES.test(entry))) return undefined;
  // Bash drops an `OLDPWD` that is no directory.
  const oldDirectory = env.find((entry) => entry.startsWith(OLDPWD))?.slice(OLDPWD.length);
  const watchedPaths = [...START_UP_FILES];
  if (oldDirectory) watchedPaths.push(isAbsolute(oldDirectory) ? oldDirectory : `${cwd}/${oldDirectory}`);
  return { ...model, argv: waitingArgv(model), script: "\0", timeoutMs: waitMs, watchedPaths };
}

/**
 * Returns the text that wakes the bash for `request`, or `undefined` if a new bash would be started differently. The keeper
 * compares the two sandboxes.
 */
export function gateTextFor(request: TreeRequest, standby: StandbyRequest): string | undefined {
  const isSame =
    canWait(request) &&
    !request.sandbox === !standby.sandbox &&
    request.cwd === standby.cwd &&
    request.searchPath === standby.searchPath &&
    request.umask === standby.umask &&
    request.separateStderr === standby.separateStderr &&
    request.env.length === standby.env.length;
  if (!isSame) return undefined;
  let late: string | undefined;
  for (let at = 0; at < request.env.length; at++) {
    const [entry = "", earlier = ""] = [request.env[at], standby.env[at]];
    if (entry.startsWith(LATE_ENTRY) && earlier.startsWith(LATE_ENTRY)) late = entry.slice(LATE_ENTRY.length);
    else if (entry !== earlier) return undefined;
  }
  if (late === undefined || !ONE_SHORT_LINE.test(late) || waitingArgv(request).at(-1) !== standby.argv.at(-1))
    return undefined;
  const length = request.fullStart ? `${request.fullStart.restore.length}\n` : "";
  return `${late}\n${length}${request.isStateless ? "\n" : ""}`;
}

/** A user's wrapper gives a request another `argv`. */
function canWait({ captureState, terminal, stdin, fullStart, isWrapped }: TreeRequest): boolean {
  return captureState && !isWrapped && !terminal && !stdin && !fullStart?.isInteractive;
}
