// Builds the part of a plan that a back end needs: the program, its environment and its deadlines.
import { HawserError } from "../core/errors.js";
import { newTreeMarker } from "../core/identity.js";
import * as check from "../core/validate.js";
import type { OutputOptions } from "../output/output.js";
import { platform } from "../platform/platform.js";
import { DEFAULT_GRACE_MS, type TreeRequest } from "../process/backend.js";
import type { FullStart } from "../process/full-state.js";
import { bashScript, capturingState, type Program, plainProgram, postponeTracing } from "../process/program.js";
import { setUpError } from "../process/start-error.js";
import type { CheckpointPlan } from "./checkpoint-option.js";
import type { ShellConfinement } from "./confinement.js";
import { mayDetachGc } from "./git-upkeep.js";
import { commandEnvironment, resolveDirectory } from "./inherit.js";
import { checkedLimits } from "./limits.js";
import type { Command, Env, Limits, RunOptions, TerminalSize } from "./types.js";

export const DEFAULT_DRAIN_MS = 1000;
/** This wait is shorter, because later output goes to the adopting job and is not lost. */
const DEFAULT_ADOPTING_DRAIN_MS = 500;
const DEFAULT_TERMINAL: TerminalSize = { columns: 120, rows: 40 };
/** The limit for a command plus its environment. At three bytes a character, it fits the keeper's frame. */
const REQUEST_LIMIT_CHARACTERS = 32 * 1024 * 1024;

/** A shell's state, and the options that it applies to all of its commands. */
export interface ShellContext extends ShellConfinement {
  cwd: string;
  env: Env;
  requireKeeper?: boolean;
  limits?: Limits | undefined;
  checkpoint?: RunOptions["checkpoint"];
  /** Gives a script the full state that it starts from, in a shell that keeps one. */
  fullStart?: ((script: string, env: readonly string[], umask: number) => FullStart) | undefined;
}

export interface PlanContext {
  /** Whether the command is a job, whose output is read by cursor and whose input can be written later. */
  job?: boolean;
  shell?: ShellContext;
  /** The marker that the command already has, if it is being planned again. */
  marker?: string;
  /** The id that a shell chose for the command. */
  jobId?: string;
  /** Hears how far a checkpoint has come, while it reads many files. */
  onCheckpointProgress?: CheckpointPlan["onProgress"];
  /** In the host: the id and observers that the client chose, and the client's environment and umask. */
  client?: { jobId: string | undefined; env: Env; umask: number; observers: OutputOptions["clientObservers"] };
}

export function treeRequest(
  command: Command,
  options: RunOptions,
  { job = false, shell, client, marker: givenMarker, jobId }: PlanContext,
  leftovers: "stop" | "keep" | "adopt",
): { tree: TreeRequest; home: string } {
  const separateStderr = check.oneOf("stderr", options.stderr, ["merge", "separate"]) === "separate";
  const terminal = terminalOf(options.pty);
  if (terminal && separateStderr)
    throw new HawserError("INVALID_OPTION", 'A terminal has one stream. Remove either pty or stderr: "separate".');
  const cwd = resolveDirectory(options.cwd, shell?.cwd);
  const marker = givenMarker ?? createMarker(client?.jobId ?? jobId);
  const inherited = client?.env ?? process.env;
  const terminalEnv = terminal ? { TERM: "xterm-256color" } : {};
  const base = shell ? { ...terminalEnv, ...shell.env, PWD: tidyPath(cwd) } : terminalEnv;
  const { env, path, home } = commandEnvironment(options.env, marker, base, inherited);
  const plain = program(command, env, path, inherited.PATH);
  const umask = client?.umask ?? platform.umask();
  const fullStart = typeof command === "string" ? shell?.fullStart?.(command, env, umask) : undefined;
  const { argv, script, searchPath, isStateless } = shell ? capturingState(plain, cwd, env, fullStart) : plain;
  let size = script?.length ?? 0;
  for (const text of [...argv, ...env]) size += text.length + 1;
  if (size > REQUEST_LIMIT_CHARACTERS) {
    const message = `The command and its environment have ${size} characters, and the limit is ${REQUEST_LIMIT_CHARACTERS}. Pass large data on stdin.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  const defaultDrainMs = leftovers === "adopt" ? DEFAULT_ADOPTING_DRAIN_MS : DEFAULT_DRAIN_MS;
  const tree: TreeRequest = {
    argv,
    script,
    searchPath,
    env,
    marker,
    separateStderr,
    cwd,
    terminal,
    noteListeners: job || leftovers === "adopt",
    captureState: shell !== undefined && script !== undefined,
    isStateless,
    fullStart,
    umask,
    stdin: options.stdin !== undefined || options.interactive === true || terminal !== undefined,
    holdLeftovers: leftovers !== "stop" || mayDetachGc(command),
    timeoutMs: check.timeout("timeoutMs", options.timeoutMs, Infinity),
    idleTimeoutMs: check.timeout("idleTimeoutMs", options.idleTimeoutMs, Infinity),
    graceMs: check.period("graceMs", options.graceMs, DEFAULT_GRACE_MS),
    drainMs: check.period("drainMs", options.drainMs, defaultDrainMs),
    limits: checkedLimits(options.limits, shell?.limits),
  };
  return { tree, home };
}

/** Bash 3.2 would show `/a/./b/` as it is. A `..` stays, because the folder before it may be a link. */
function tidyPath(path: string): string {
  return path.replace(/\/+\.?(?=\/|$)/g, "") || "/";
}

function terminalOf(pty: RunOptions["pty"]): TerminalSize | undefined {
  if (typeof pty === "object") return check.terminalSize("pty", pty);
  return check.oneOf("pty", pty, [false, true]) ? DEFAULT_TERMINAL : undefined;
}

function createMarker(jobId: string | undefined): string {
  try {
    return newTreeMarker(jobId);
  } catch (error) {
    throw setUpError(error);
  }
}

function program(command: unknown, env: string[], path: string | undefined, ownersPath: string | undefined): Program {
  if (typeof command === "string")
    return bashScript(postponeTracing(check.systemText("The script", command), env), ownersPath);
  if (!Array.isArray(command))
    throw check.invalid("The command", "a script, or an array of a program and its arguments", command);
  const [name, ...args] = Array.from(command, (word, index) => check.systemText(`command[${index}]`, word));
  if (!name) throw new HawserError("INVALID_OPTION", "The command's array must begin with the name of a program.");
  return plainProgram([name, ...args], path);
}
