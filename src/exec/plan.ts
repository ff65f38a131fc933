import { isAbsolute } from "node:path";
import { errnoOf, HawserError } from "../core/errors.js";
import { newTreeMarker } from "../core/identity.js";
import { byteCount, callback, checkNames, invalid, oneOf, period, systemText, timeout } from "../core/validate.js";
import type { OutputOptions } from "../output/output.js";
import type { TreeRequest } from "../process/backend.js";
import { bashScript, type Program, plainProgram } from "../process/program.js";
import { directoryError, setUpError } from "../process/start-error.js";
import { commandEnvironment, currentUmask } from "./inherit.js";
import type { Command, RunOptions } from "./types.js";

const KIB = 1024;
const MIB = 1024 * KIB;
export const DEFAULT_GRACE_MS = 2000;
export const DEFAULT_DRAIN_MS = 1000;
export const DEFAULT_OBSERVER_TIMEOUT_MS = 5000;
export const DEFAULT_MAX_OUTPUT_BYTES = 50 * KIB;
export const DEFAULT_MAX_SPILL_BYTES = 64 * MIB;
export const OUTPUT_LIMIT_BYTES = 64 * MIB;
/** The script or arguments, and the environment. Three bytes for each still fit the keeper's frame. */
const REQUEST_LIMIT_CHARACTERS = 32 * MIB;

const OPTION_NAMES = Object.keys({
  cwd: 0,
  env: 0,
  stdin: 0,
  timeoutMs: 0,
  idleTimeoutMs: 0,
  graceMs: 0,
  drainMs: 0,
  signal: 0,
  onOutput: 0,
  onBytes: 0,
  observerTimeoutMs: 0,
  stderr: 0,
  maxOutputBytes: 0,
  maxSpillBytes: 0,
  keepSpill: 0,
  spillFailure: 0,
  redact: 0,
  leftovers: 0,
} satisfies Record<keyof RunOptions, 0>);

/** A call, checked, with its defaults filled in and the owner's state as it was at that moment. */
export interface Plan {
  tree: TreeRequest;
  output: OutputOptions;
  stdin: RunOptions["stdin"];
  signal: AbortSignal | undefined;
  spillFailure: "report" | "reject";
}

export function plan(command: Command, options: RunOptions): Plan {
  checkNames("option", options, OPTION_NAMES);
  const separateStderr = oneOf("stderr", options.stderr, ["merge", "separate"]) === "separate";
  return {
    tree: treeRequest(command, options, separateStderr),
    output: {
      separateStderr,
      maxOutputBytes: byteCount("maxOutputBytes", options.maxOutputBytes, DEFAULT_MAX_OUTPUT_BYTES, OUTPUT_LIMIT_BYTES),
      maxSpillBytes: byteCount("maxSpillBytes", options.maxSpillBytes, DEFAULT_MAX_SPILL_BYTES),
      keepSpill: oneOf("keepSpill", options.keepSpill, [false, true]),
      redact: secrets(options.redact),
      onOutput: callback("onOutput", options.onOutput),
      onBytes: callback("onBytes", options.onBytes),
      observerTimeoutMs: timeout("observerTimeoutMs", options.observerTimeoutMs, DEFAULT_OBSERVER_TIMEOUT_MS),
    },
    stdin: input(options.stdin),
    signal: abortSignal(options.signal),
    spillFailure: oneOf("spillFailure", options.spillFailure, ["report", "reject"]),
  };
}

function treeRequest(command: Command, options: RunOptions, separateStderr: boolean): TreeRequest {
  const marker = ownMarker();
  const { env, path } = commandEnvironment(options.env, marker);
  const { argv, script, searchPath } = program(command, path);
  let size = script?.length ?? 0;
  for (const text of [...argv, ...env]) size += text.length + 1;
  if (size > REQUEST_LIMIT_CHARACTERS) {
    const message = `The command and its environment have ${size} characters, and the limit is ${REQUEST_LIMIT_CHARACTERS}. Pass large data on stdin.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  return {
    argv,
    script,
    searchPath,
    env,
    marker,
    separateStderr,
    cwd: directory(options.cwd),
    umask: currentUmask(),
    stdin: options.stdin !== undefined,
    holdLeftovers: oneOf("leftovers", options.leftovers, ["stop", "keep"]) === "keep",
    timeoutMs: timeout("timeoutMs", options.timeoutMs, Infinity),
    idleTimeoutMs: timeout("idleTimeoutMs", options.idleTimeoutMs, Infinity),
    graceMs: period("graceMs", options.graceMs, DEFAULT_GRACE_MS),
    drainMs: period("drainMs", options.drainMs, DEFAULT_DRAIN_MS),
  };
}

function ownMarker(): string {
  try {
    return newTreeMarker();
  } catch (error) {
    throw setUpError(error);
  }
}

function program(command: unknown, path: string | undefined): Program {
  if (typeof command === "string") return bashScript(systemText("The script", command));
  if (!Array.isArray(command))
    throw invalid("The command", "a script, or an array of a program and its arguments", command);
  const [name, ...args] = Array.from(command, (word, index) => systemText(`command[${index}]`, word));
  if (!name) throw new HawserError("INVALID_OPTION", "The command's array must begin with the name of a program.");
  return plainProgram([name, ...args], path);
}

/** Not `path.resolve`, which would take `link/..` for the link's parent. */
function directory(cwd: unknown): string {
  const given = cwd === undefined ? "" : systemText("cwd", cwd);
  if (cwd === "") throw new HawserError("INVALID_OPTION", "cwd is empty. Leave it out to use the current directory.");
  if (isAbsolute(given)) return given;
  try {
    return given ? `${process.cwd()}/${given}` : process.cwd();
  } catch (error) {
    throw directoryError(errnoOf(error) ?? "ENOENT", given || ".");
  }
}

function secrets(redact: unknown): string[] {
  if (redact === undefined) return [];
  if (!Array.isArray(redact)) throw invalid("redact", "an array of strings", redact);
  return Array.from(redact, (secret, index) => {
    if (typeof secret !== "string") throw invalid(`redact[${index}]`, "a string", secret);
    return secret;
  });
}

function input(stdin: RunOptions["stdin"]): RunOptions["stdin"] {
  if (stdin === undefined || typeof stdin === "string" || ArrayBuffer.isView(stdin)) return stdin;
  if (typeof stdin?.[Symbol.asyncIterator] === "function") return stdin;
  throw invalid("stdin", "a string, a Uint8Array or an async iterable of them", stdin);
}

function abortSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal === undefined || typeof signal?.addEventListener === "function") return signal;
  throw invalid("signal", "an AbortSignal", signal);
}
