import { existsSync } from "node:fs";
import { execute } from "../commands/execute.js";
import { sleep } from "../core/async.js";
import { backoff } from "../core/backoff.js";
import { debug } from "../core/debug.js";
import { HawserError } from "../core/errors.js";
import { describeOutcome } from "../exec/describe.js";
import { planParsedCommand } from "../exec/plan.js";
import type { Env, Outcome } from "../exec/types.js";
import { type ByteString, bytesOf, textOf } from "../files/names.js";
import { explainDenials } from "../sandbox/explain.js";
import type { SandboxOptions } from "../sandbox/types.js";

const GIT_TIMEOUT_MS = 10 * 60 * 1000;
const MAX_STDOUT_BYTES = 256 * 1024 * 1024;
const MAX_STDERR_BYTES = 4096;
const RETRIES = 6;
const FIRST_PAUSE_MS = 10;

const unset = (...names: string[]): Env => Object.fromEntries(names.map((name) => [`GIT_${name}`, undefined]));

/** Unsets the variables that git gives to hooks and aliases. They would point a child git at the caller's repository. */
export const NO_REPOSITORY: Env = {
  ...unset("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE"),
  ...unset("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "SHALLOW_FILE", "GRAFT_FILE"),
};

/** Hides the user's and the system's git settings, so that every machine sees the same files. */
export const NO_USER_CONFIG: Env = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_ATTR_NOSYSTEM: "1",
  GIT_CONFIG_COUNT: undefined,
  GIT_CONFIG_PARAMETERS: undefined,
  XDG_CONFIG_HOME: "/dev/null",
};

/** Without these settings, git refuses the file names that mean `.git` on Windows or macOS. */
export const ALLOW_ANY_NAME = ["core.protectNTFS=false", "core.protectHFS=false"];
export const NO_HOOKS = "core.hooksPath=/dev/null";
const PLAIN_PATHSPECS = unset("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS");

/** Git must look at the files instead of trusting a cache or a daemon, and must start no background work. */
const SETTINGS = [
  "core.fsmonitor=false",
  "core.untrackedCache=false",
  "core.ignoreStat=false",
  "core.trustCtime=true",
  "core.checkStat=default",
  "core.splitIndex=false",
  "reftable.lockTimeout=10000",
  "gc.auto=0",
  "maintenance.auto=false",
];

/** Quotes a path for the places where git would take a newline or a colon for the end of the path. */
export const quotedPath = (path: string): string => `"${path.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;

export interface GitOptions {
  env?: Env | undefined;
  /** Settings in the form that `git -c` takes. */
  config?: readonly string[] | undefined;
  stdin?: Uint8Array | AsyncIterable<Uint8Array> | undefined;
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
  /** Secrets to hide in stderr. Stdout is parsed, so it is never redacted. */
  redact?: readonly string[] | undefined;
  maxStderrBytes?: number | undefined;
  /** Resolves to the sandbox for the next command. `GitSandbox` sets this. */
  sandbox?: (() => Promise<SandboxOptions>) | undefined;
}

export interface GitResult {
  outcome: Outcome;
  /** The exit code, or `undefined` if git did not exit by itself. */
  code: number | undefined;
  stdout: ByteString;
  stderr: string;
}

/** Runs git commands in one folder. A command that fails throws `GIT_FAILED`, with git's stderr in the message. */
export class Git {
  readonly cwd: string;
  readonly #options: GitOptions;

  constructor(cwd: string, options: GitOptions = {}) {
    this.cwd = cwd;
    this.#options = options;
  }

  /** Returns a copy with more options. `env` and `config` add to the present values, and other options replace them. */
  with(options: GitOptions): Git {
    const env = { ...this.#options.env, ...options.env };
    const config = [...(this.#options.config ?? []), ...(options.config ?? [])];
    return new Git(this.cwd, { ...this.#options, ...options, env, config });
  }

  /** Returns a copy that runs in another folder. */
  in(cwd: string): Git {
    return new Git(cwd, this.#options);
  }

  /** Returns a copy that gets these fields on stdin, for a command with `-z`. */
  withFields(fields: readonly ByteString[]): Git {
    return this.with({ stdin: bytesOf(fields.map((field) => `${field}\0`).join("")) });
  }

  withLines(lines: readonly ByteString[]): Git {
    return this.with({ stdin: bytesOf(lines.map((line) => `${line}\n`).join("")) });
  }

  /** Resolves even if git fails, but rejects if the command is aborted. */
  async try(...args: string[]): Promise<GitResult> {
    const { env, config = [], maxStderrBytes = MAX_STDERR_BYTES, timeoutMs = GIT_TIMEOUT_MS, ...rest } = this.#options;
    const command = subcommandOf(args);
    const chunks: Uint8Array[] = [];
    let size = 0;
    const plan = planParsedCommand(["git", ...[...SETTINGS, ...config].flatMap((value) => ["-c", value]), ...args], {
      ...rest,
      sandbox: rest.sandbox && (await rest.sandbox()),
      cwd: this.cwd,
      env: { ...NO_REPOSITORY, ...PLAIN_PATHSPECS, GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0", ...env },
      timeoutMs,
      stderr: "separate",
      maxOutputBytes: maxStderrBytes,
      maxSpillBytes: 0,
      onBytes: (bytes, stream) => {
        if (stream === "stderr") return;
        size += bytes.length;
        if (size > MAX_STDOUT_BYTES) throw new HawserError("TOO_LARGE", `git ${command} printed more than 256 MiB.`);
        chunks.push(bytes);
      },
    });
    const { outcome, stderr, denials = [] } = await execute(plan).result;
    const code = outcome.kind === "exit" ? outcome.code : undefined;
    debug(`git ${command} ended`, { outcome: outcome.kind, code });
    if (outcome.kind === "aborted" || (outcome.kind === "stopped" && rest.signal?.aborted))
      throw new HawserError("ABORTED", `Aborted during git ${command}.`);
    const said = [stderr?.text.trim(), ...(code === 0 ? [] : explainDenials(denials, "field", existsSync))];
    return { outcome, code, stdout: Buffer.concat(chunks).toString("latin1"), stderr: said.filter(Boolean).join("\n") };
  }

  async output(...args: string[]): Promise<ByteString> {
    return this.#stdoutOf(args, await this.try(...args));
  }

  /** Returns the output as text, without its last newline. */
  async line(...args: string[]): Promise<string> {
    return textOf(await this.output(...args)).replace(/\n$/, "");
  }

  /** Works like `line`, but returns `undefined` if git fails. */
  async tryLine(...args: string[]): Promise<string | undefined> {
    const { code, stdout } = await this.try(...args);
    return code === 0 ? textOf(stdout).replace(/\n$/, "") : undefined;
  }

  /** Returns the lines of the output that are not empty. */
  async lines(...args: string[]): Promise<ByteString[]> {
    return (await this.output(...args)).split("\n").filter(Boolean);
  }

  /** Returns the fields that a command with `-z` prints. */
  async fields(...args: string[]): Promise<ByteString[]> {
    return (await this.output(...args)).split("\0").slice(0, -1);
  }

  /** Works like `fields`, for a command that exits with 1 when it finds no match. */
  async matches(...args: string[]): Promise<ByteString[]> {
    const result = await this.try(...args);
    return result.code === 1 ? [] : this.#stdoutOf(args, result).split("\0").slice(0, -1);
  }

  /** Retries a command that reads every worktree's files, and so fails while another git adds or removes a worktree. */
  async outputWithRetry(...args: string[]): Promise<ByteString> {
    let result = await this.try(...args);
    for (let failures = 1; result.code && failures <= RETRIES; failures++) {
      await sleep(backoff(failures, FIRST_PAUSE_MS, Infinity, 1));
      result = await this.try(...args);
    }
    return this.#stdoutOf(args, result);
  }

  /** Returns the id of the commit that `name` stands for, or `undefined` if there is no such commit. */
  async resolveCommit(name: string): Promise<string | undefined> {
    const args = ["rev-parse", "--quiet", "--verify", "--end-of-options", `${name}^{commit}`];
    const result = await this.try(...args);
    return result.code === 1 ? undefined : this.#stdoutOf(args, result).trim();
  }

  #stdoutOf(args: string[], { code, outcome, stdout, stderr }: GitResult): ByteString {
    if (code === 0) return stdout;
    const message = `git ${subcommandOf(args)} ${describeOutcome(outcome)} in ${this.cwd}${stderr ? `: ${stderr}` : "."}`;
    throw new HawserError("GIT_FAILED", message, { path: this.cwd, cause: outcome });
  }
}

/** The result goes into the debug log, so it must hold no argument that could come from the user. */
function subcommandOf(args: string[]): string {
  const [name = "", next = "", ...rest] = args;
  if (name === "-c" || name === "-C") return subcommandOf(rest);
  if (name === "hook") return "hook post-checkout";
  return name === "worktree" ? `${name} ${next}` : name;
}
