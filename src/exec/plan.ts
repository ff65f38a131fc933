import { HawserError } from "../core/errors.js";
import * as is from "../core/rules.js";
import { checkSize } from "../core/size-limits.js";
import * as check from "../core/validate.js";
import { shorten } from "../core/words.js";
import { checkedEncoding } from "../output/exact.js";
import type { OutputOptions } from "../output/output.js";
import { redactText } from "../output/redact.js";
import type { TreeRequest } from "../process/backend.js";
import { echoesOfWrapper } from "../process/wrapper.js";
import { type CheckpointPlan, checkedCheckpoint } from "./checkpoint-option.js";
import { type Confinement, confinementOf } from "./confinement.js";
import { stateFolderOrNone } from "./inherit.js";
import { type LeaseOptions, leaseOptions } from "./lease-options.js";
import { type PlanContext, treeRequest } from "./tree-request.js";
import type { Command, RunOptions } from "./types.js";

const KIB = 1024;
const MIB = 1024 * KIB;
export const DEFAULT_OBSERVER_TIMEOUT_MS = 5000;
export const DEFAULT_MAX_OUTPUT_BYTES = 50 * KIB;
export const DEFAULT_MAX_SPILL_BYTES = 64 * MIB;
export const OUTPUT_LIMIT_BYTES = 64 * MIB;
const MAX_SECRETS = 10_000;
const MAX_SECRET_BYTES = 256 * 1024;
const MAX_COMMAND_SHOWN = 200;

const OPTION_NAMES = Object.keys({
  cwd: 0,
  env: 0,
  stdin: 0,
  interactive: 0,
  pty: 0,
  timeoutMs: 0,
  idleTimeoutMs: 0,
  graceMs: 0,
  drainMs: 0,
  signal: 0,
  carryStateUntil: 0,
  onOutput: 0,
  onBytes: 0,
  observerTimeoutMs: 0,
  stderr: 0,
  maxOutputBytes: 0,
  encoding: 0,
  throwOnFailure: 0,
  maxSpillBytes: 0,
  keepSpill: 0,
  spillFailure: 0,
  redact: 0,
  leftovers: 0,
  requireKeeper: 0,
  sandbox: 0,
  wrap: 0,
  limits: 0,
  checkpoint: 0,
  lease: 0,
  guard: 0,
  config: 0,
  supervisor: 0,
} satisfies Record<keyof RunOptions, 0>);

/** A validated call, with its defaults filled in, and the owner's directory and environment at the time of the call. */
export interface CommandPlan {
  command: Command;
  tree: TreeRequest;
  output: OutputOptions;
  stdin: RunOptions["stdin"];
  signal: AbortSignal | undefined;
  carryStateUntil: AbortSignal | undefined;
  spillFailure: "report" | "reject";
  throwOnFailure: boolean;
  leftovers: "stop" | "keep" | "adopt";
  interactive: boolean;
  requireKeeper: boolean;
  /** It is `undefined` for a command with no sandbox and no wrapper. */
  confinement: Confinement | undefined;
  /** It is `undefined` for a command without a checkpoint. */
  checkpoint: CheckpointPlan | undefined;
  /** Whether the plan is for the leftovers of another command. */
  adopted: boolean;
  leaseOptions: LeaseOptions;
}

export function plan(command: Command, options: RunOptions, context: PlanContext = {}): CommandPlan {
  const { job = false, shell, client } = context;
  // A stream that fails before it is read would crash the owner. The error is reported when the stream is read.
  (options?.stdin as Partial<NodeJS.EventEmitter> | undefined)?.on?.("error", () => undefined);
  check.checkNames("option", options, OPTION_NAMES);
  const leftovers = check.oneOf("leftovers", options.leftovers, shell ? ["adopt", "stop", "keep"] : ["stop", "keep"]);
  const { tree, home } = treeRequest(command, options, context, leftovers);
  const interactive = check.oneOf("interactive", options.interactive, [false, true]);
  if (interactive && !job)
    throw new HawserError("INVALID_OPTION", "interactive works only for a job. Use start, or pass the input as stdin.");
  const confinement = confinementOf(options, context.shell, tree.cwd, client?.env);
  const checkpoint = checkedCheckpoint(options.checkpoint ?? shell?.checkpoint);
  const defaultBytes = options.encoding === undefined ? DEFAULT_MAX_OUTPUT_BYTES : OUTPUT_LIMIT_BYTES;
  const maxBytes = check.byteCount("maxOutputBytes", options.maxOutputBytes, defaultBytes, OUTPUT_LIMIT_BYTES);
  const exact = options.encoding === undefined ? undefined : { encoding: checkedEncoding(options.encoding), maxBytes };
  return {
    command,
    tree,
    confinement,
    checkpoint: checkpoint
      ? {
          isOptional: checkpoint === "optional",
          home: client?.env.HOME || undefined,
          onProgress: context.onCheckpointProgress,
        }
      : undefined,
    leftovers,
    interactive: interactive || (job && tree.terminal !== undefined),
    requireKeeper: check.oneOf("requireKeeper", options.requireKeeper, [false, true]) || shell?.requireKeeper === true,
    adopted: false,
    // A confined script could export a state folder of its own making, whose ledger hawser would then obey.
    leaseOptions: leaseOptions(options, confinement ? stateFolderOrNone(client?.env ?? process.env) : home),
    output: {
      job,
      wrapperLines: tree.captureState ? echoesOfWrapper(scriptOf(tree), tree.fullStart) : [],
      terminal: tree.terminal,
      streams: tree.separateStderr ? ["stdout", "stderr"] : ["stdout"],
      maxOutputBytes: exact ? Math.min(maxBytes, DEFAULT_MAX_OUTPUT_BYTES) : maxBytes,
      exact,
      maxSpillBytes: check.byteCount("maxSpillBytes", options.maxSpillBytes, DEFAULT_MAX_SPILL_BYTES),
      keepSpill: check.oneOf("keepSpill", options.keepSpill, [false, true]),
      // A terminal turns each "\n" into "\r\n", so a secret of several lines has a second spelling.
      redact: checkedSecrets(options.redact).flatMap((secret) =>
        tree.terminal && secret.includes("\n") ? [secret, secret.replaceAll("\n", "\r\n")] : [secret],
      ),
      onOutput: check.callback("onOutput", options.onOutput),
      onBytes: check.callback("onBytes", options.onBytes),
      clientObservers: client?.observers,
      observerTimeoutMs: check.timeout("observerTimeoutMs", options.observerTimeoutMs, DEFAULT_OBSERVER_TIMEOUT_MS),
    },
    stdin: input(options.stdin),
    signal: check.abortSignal(options.signal),
    carryStateUntil: check.abortSignal(options.carryStateUntil),
    spillFailure: check.oneOf("spillFailure", options.spillFailure, ["report", "reject"]),
    throwOnFailure: check.oneOf("throwOnFailure", options.throwOnFailure, [false, true]),
  };
}

/**
 * Plans a command whose stdout hawser parses. That stream is not redacted, so the caller must keep no spill file, and
 * must redact any part of the stream that it shows.
 */
export function planParsedCommand(command: Command, options: RunOptions, context?: PlanContext): CommandPlan {
  const planned = plan(command, options, context);
  return { ...planned, output: { ...planned.output, parsedStdout: true } };
}

/** Returns the start of the script or command line, with secrets redacted. */
export function shownCommand({ command, output }: Pick<CommandPlan, "command" | "output">): string {
  const text = redactText(typeof command === "string" ? command : command.join(" "), output.redact);
  return shorten(text, MAX_COMMAND_SHOWN);
}

/** Plans the job for adopted leftovers, to which the original call's observers, signal and input no longer apply. */
export function planForAdopted(original: CommandPlan): CommandPlan {
  const noObservers = { onOutput: undefined, onBytes: undefined, clientObservers: undefined };
  const output = { ...original.output, ...noObservers, job: true, keepSpill: false, exact: undefined };
  return {
    ...original,
    output,
    adopted: true,
    stdin: undefined,
    signal: undefined,
    spillFailure: "report",
    throwOnFailure: false,
  };
}

/** The script up to its NUL, without the state that follows it. */
function scriptOf({ script = "" }: TreeRequest): string {
  return script.slice(0, script.indexOf("\0") + 1);
}

export function checkedSecrets(redact: unknown): string[] {
  if (redact === undefined) return [];
  if (!Array.isArray(redact)) throw check.invalid("redact", "an array of strings", redact);
  checkSize("redact", redact.length, MAX_SECRETS, "secrets");
  const secrets = Array.from(redact, (secret, index) => check.checked(`redact[${index}]`, secret, is.string));
  checkSize("redact", Buffer.byteLength(secrets.join("")), MAX_SECRET_BYTES, "bytes in all");
  return secrets;
}

function input(stdin: RunOptions["stdin"]): RunOptions["stdin"] {
  if (stdin === undefined || typeof stdin === "string" || ArrayBuffer.isView(stdin)) return stdin;
  if (typeof stdin?.[Symbol.asyncIterator] === "function") return stdin;
  throw check.invalid("stdin", "a string, a Uint8Array or an async iterable of them", stdin);
}
