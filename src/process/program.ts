import type { TreeRequest } from "./backend.js";
import type { FullStart } from "./full-state.js";
import { NO_STATE_MARK, SCRIPT_FD, STATE_MARK } from "./state-saving.js";
import { changesNoState, isSpelledAsInBash } from "./stateless.js";
import { capturingWrapper, PLAIN_WRAPPER, quoted } from "./wrapper.js";

const SHELLOPTS = "SHELLOPTS=";
const OLDPWD = "OLDPWD=";
const MAX_PATH = 4096;
const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

/** Bash reads ~/.bashrc when stdin is a socket or SSH_CLIENT is set, unless told not to. */
const BASH = ["bash", "--norc", "-c"] as const;
const INTERACTIVE_BASH = ["bash", "--norc", "+m", "+H", "-i", "-c"] as const;
/** The start of a wrapper's command line, from this release or an earlier one. */
const WRAPPER = new RegExp(`^${BASH.join(" ")} .{0,100}(?:read -u ${SCRIPT_FD} -rd |exec \\d+>&10 )`);

export type Program = Pick<TreeRequest, "argv" | "script" | "searchPath" | "isStateless">;

let lastSearch: { ownersPath: string | undefined; searchPath: string } | undefined;

/** Bash is ours to find: neither the command's PATH nor its directory decides which one runs. */
export function bashScript(script: string, ownersPath: string | undefined): Program {
  if (!lastSearch || lastSearch.ownersPath !== ownersPath) {
    const folders = (ownersPath ?? "").split(":").filter((folder) => folder.startsWith("/"));
    lastSearch = { ownersPath, searchPath: [...folders, DEFAULT_PATH].join(":") };
  }
  return { argv: [...BASH, PLAIN_WRAPPER], script: `${script}\0`, searchPath: lastSearch.searchPath };
}

/** Makes a script of `bashScript` end by reporting its state. Any other program stays as it is. */
export function capturingState(program: Program, cwd: string, env: readonly string[], full?: FullStart): Program {
  if (program.script === undefined) return program;
  const argv = [...bashFor(full), capturingWrapper(program.script, oldDirectoryIn(env), full)] as const;
  const isStateless = !full?.reach && isSpelledAsInBash(cwd) && changesNoState(program.script.slice(0, -1), env);
  const script = program.script + (full?.restore ?? "") + (isStateless ? NO_STATE_MARK : STATE_MARK);
  return { argv, script, searchPath: program.searchPath, isStateless };
}

/** The `argv` of a bash that waits until it is given a script like that of `request`, which reports its state. */
export function waitingArgv({ script = "", env, fullStart }: TreeRequest): Program["argv"] {
  const own = script.slice(0, script.indexOf("\0") + 1);
  return [...BASH, capturingWrapper(own, oldDirectoryIn(env), fullStart, "later")];
}

function bashFor(full: FullStart | undefined): Program["argv"] {
  return full?.isInteractive ? INTERACTIVE_BASH : BASH;
}

/** Has bash set the umask, which is in octal, before a program that is not a script. That works inside any wrapper. */
export function withUmask({ argv }: Program, umask: string, ownersPath: string | undefined): Program {
  const { searchPath } = bashScript("", ownersPath);
  return { argv: [...BASH, `umask ${umask}; exec -- "$@"`, "bash", ...argv], script: undefined, searchPath };
}

/**
 * Prepares a request for a user's wrapper, which runs outside its own sandbox and may close descriptors. The script
 * becomes an argument. The variables that earlier scripts changed are set only inside, because one such as `LD_PRELOAD`
 * would run their code in the wrapper. `originals` has the values that those variables had before.
 */
export function selfContained(
  request: TreeRequest,
  originals: ReadonlyMap<string, string | undefined>,
  ownersPath: string | undefined,
): TreeRequest {
  const variables = new Map(request.env.map((entry) => entry.split(/=(.*)/s, 2) as [string, string | undefined]));
  let start = "";
  for (const [name, original] of originals) {
    const value = variables.get(name);
    if (/^[A-Za-z_]\w*$/.test(name))
      start += value === undefined ? `\\builtin unset -v ${name}; ` : `\\builtin export ${name}=${quoted(value)}; `;
    variables.set(name, original);
  }
  const env = [...variables].flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  const outside = { ...request, env, searchPath: bashScript("", ownersPath).searchPath, script: undefined };
  if (request.script === undefined)
    return start ? { ...outside, argv: [...BASH, `${start}exec -- "$@"`, "bash", ...request.argv] } : outside;
  const script = request.script.slice(0, request.script.indexOf("\0"));
  if (!request.captureState) return { ...outside, argv: [...BASH, start + script] };
  const { fullStart } = request;
  const wrapper = capturingWrapper(`${script}\0`, oldDirectoryIn(request.env), fullStart, "argument");
  if (fullStart) {
    const argv = [...bashFor(fullStart), wrapper, "bash", script, start] as const;
    return { ...outside, argv, script: fullStart.restore + STATE_MARK };
  }
  return { ...outside, argv: [...BASH, wrapper, "bash", start + script], script: STATE_MARK };
}

function oldDirectoryIn(env: readonly string[]): string | undefined {
  return env.find((entry) => entry.startsWith(OLDPWD) && entry.length < MAX_PATH)?.slice(OLDPWD.length);
}

/**
 * An inherited `SHELLOPTS` would trace or echo the wrapper. This takes those two options out of `env`, and returns the
 * script with a start that sets them again.
 */
export function postponeTracing(script: string, env: string[]): string {
  const at = env.findIndex((entry) => entry.startsWith(SHELLOPTS));
  if (at < 0) return script;
  const options = env[at]?.slice(SHELLOPTS.length).split(":") ?? [];
  const tracing = ["xtrace", "verbose"].filter((option) => options.includes(option));
  if (tracing.length === 0) return script;
  env[at] = SHELLOPTS + options.filter((option) => !tracing.includes(option)).join(":");
  return `\\builtin set -o ${tracing.join(" -o ")}; ${script}`;
}

/** A subshell has the command line of the bash that forked it, which says nothing to a reader. */
export function readableCommand(commandLine: string): string {
  return WRAPPER.test(commandLine) ? "bash (a part of the script)" : commandLine;
}

export function plainProgram(argv: Program["argv"], commandPath: string | undefined): Program {
  return { argv, script: undefined, searchPath: commandPath ?? DEFAULT_PATH };
}
