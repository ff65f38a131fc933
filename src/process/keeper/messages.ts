import type { Warning } from "../../core/errors.js";
import { commandLine } from "../../platform/text.js";
import type { Members, TreeCause, TreeDenial, TreeEnd, TreeLeftover, TreeRequest } from "../backend.js";
import { HIDDEN_COMMAND, isHidden } from "../hidepid.js";
import { POLICY } from "../policy.js";
import type { StartStage } from "../start-error.js";
import { TerminalModes } from "../terminal-modes.js";
import { encodeFields, REQUEST_TAGS, SETUP_TAGS } from "./fields.js";
import { errnoName, Frame, type Payload, PROTOCOL_VERSION, signalName } from "./frames.js";

const TOKEN_BYTES = 16;

// These follow the enums in native/, in order.
const STAGES: readonly StartStage[] = ["set-up", "chdir", "look-up", "exec", "adopt", "sandbox"];
const FATES: readonly TreeLeftover["fate"][] = ["stopped", "kept", "survived"];
const CAUSES = ["exit", "timeout", "idle", "asked", "keeper signalled", "launcher lost", "limit"] as const;
const LIMITS = ["memory", "processes", "cpu"] as const;
const DENIALS = ["write", "read", "connect", "moved aside", "not moved aside", "not listed"] as const;

export interface Report {
  /** Its leftovers came in frames of their own. */
  end: TreeEnd;
  empty: boolean;
  /** How many leftovers there were, which may be more than were named. */
  leftoverCount: number;
  /** The keeper waits for another request. */
  takesAnother: boolean;
}

/** Where a command can ask the launcher for a service, and the program that the launcher then starts. */
export interface LauncherService {
  /** One that begins with @ is an abstract name, and any other is a path. */
  addresses: readonly string[];
  argv: readonly string[];
  /** `NAME=value` entries. */
  env: readonly string[];
}

/** The launcher's handshake. */
export interface Ready {
  /** Whether every orphan in a tree becomes its keeper's child. */
  adoptsOrphans: boolean;
  /** Each keeper's greeting has these bytes. */
  token: Buffer;
  /** Where the launcher takes direct links. There is none where the system refuses sockets. */
  addresses: string[];
}

export function encodeSetup(service: LauncherService | undefined): Buffer {
  const { addresses: serviceAddresses, argv: serviceArgv, env: serviceEnv } = service ?? {};
  return encodeFields(Frame.setup, SETUP_TAGS, { ...POLICY, serviceAddresses, serviceArgv, serviceEnv });
}

/** `standby` makes the request one that starts a waiting bash, or one that wakes it and so needs no `argv` or `env`. */
export function encodeRequest(
  request: TreeRequest,
  standby?: { watchedPaths?: readonly string[]; gateText?: string; isChecked?: boolean },
): Buffer {
  const { limits, sandbox } = request;
  return encodeFields(Frame.request, REQUEST_TAGS, {
    // Spreading `request` here would cost each command some 30 microseconds.
    timeoutMs: request.timeoutMs,
    idleTimeoutMs: request.idleTimeoutMs,
    graceMs: request.graceMs,
    drainMs: request.drainMs,
    umask: request.umask,
    stdin: request.stdin,
    separateStderr: request.separateStderr,
    holdLeftovers: request.holdLeftovers,
    captureState: request.captureState,
    noteListeners: request.noteListeners,
    argv: standby?.gateText ? [request.argv[0]] : request.argv,
    env: standby?.gateText ? [] : request.env,
    watchedPaths: standby?.watchedPaths,
    gateText: standby?.gateText,
    isChecked: standby?.isChecked,
    script: request.script,
    columns: request.terminal?.columns,
    rows: request.terminal?.rows,
    marker: [request.marker],
    cwd: [request.cwd],
    searchPath: [request.searchPath],
    memoryBytes: limits?.memoryBytes,
    processes: limits?.processes,
    cpuMs: limits?.cpuMs,
    rules: sandbox?.rules,
    endpoints: sandbox?.endpoints,
    registry: sandbox && [sandbox.registry],
    holderPid: sandbox?.holder?.pid,
    holderStarted: sandbox?.holder?.started,
    proxyPort: sandbox?.proxyPort,
    proxyClient: sandbox?.proxyClient,
  });
}

/** Returns `undefined` unless the program is a launcher that speaks our protocol. */
export function decodeReady(payload: Payload): Ready | undefined {
  const [version, adoptsOrphans] = [payload.number(), payload.number() === 1];
  const token = Buffer.from(payload.rest().subarray(0, TOKEN_BYTES));
  const [role, ...addresses] = payload.rest().toString("latin1", TOKEN_BYTES).split("\0").slice(0, -1);
  return version === PROTOCOL_VERSION && role === "launcher" ? { adoptsOrphans, token, addresses } : undefined;
}

export function decodeMembers(payload: Payload, root: number): Members {
  const foreground = payload.number();
  const processes = Array.from({ length: payload.count(3) }, () => ({
    pid: payload.number(),
    started: payload.number(),
    group: payload.number(),
  }));
  const input = payload.rest().toString();
  const foregroundHidden = foreground < 0 && input.startsWith("/dev/");
  return { foreground: foreground > 0 ? foreground : root, foregroundHidden, processes, input };
}

export function decodeModes(payload: Payload): TerminalModes {
  return new TerminalModes(payload.number(), payload.number(), payload.number(), payload.rest());
}

export function decodeFailure(payload: Payload): { stage: StartStage; errno: string } {
  return { stage: STAGES[payload.number()] ?? "set-up", errno: errnoName(payload.number()) };
}

export function decodeLeftover(payload: Payload): TreeLeftover {
  const identity = { pid: payload.number(), started: payload.number() };
  return {
    ...identity,
    fate: FATES[payload.number()] ?? "survived",
    cut: payload.number() === 1,
    command: isHidden(identity) ? HIDDEN_COMMAND : commandLine(payload.rest()),
  };
}

/** A file that was moved aside gives both a denial and a warning. */
export function decodeDenial(payload: Payload): { denial?: TreeDenial; warning?: Warning } {
  const kind = DENIALS[payload.number()] ?? "not listed";
  const [target = "", newPath] = payload.rest().toString().split("\0");
  if (kind === "not listed")
    return {
      warning: {
        code: "DENIALS_UNLISTED",
        message: `Only the first ${POLICY.maxDenials} of the sandbox's refusals are listed.`,
      },
    };
  if (kind !== "moved aside" && kind !== "not moved aside") return { denial: { kind, target } };
  const fate = newPath
    ? `It was moved to ${newPath}`
    : "It could not be moved aside, so remove it before you work there";
  const message = `The command made ${target}, which could make another program run code. ${fate}.`;
  return { denial: { kind: "write", target }, warning: { code: "PROTECTED_FILE_MADE", message } };
}

export function decodeReport(payload: Payload): Report {
  const { cause, warnings } = decodeCause(payload);
  const [empty, held, drainCut] = [payload.number() === 1, payload.number() === 1, payload.number() === 1];
  const leftoverCount = payload.number();
  const usage = { durationMs: payload.number(), cpuMs: payload.number(), peakMemoryBytes: payload.number() };
  const end = { cause, warnings, held, drainCut, usage, leftovers: [] };
  return { end, empty, leftoverCount, takesAnother: payload.number() === 1 };
}

export function decodeWaitStatus(status: number): TreeCause & { kind: "exit" | "signal" } {
  const signal = status & 0x7f;
  return signal === 0 ? { kind: "exit", code: (status >> 8) & 0xff } : { kind: "signal", signal: signalName(signal) };
}

export function keeperLost(how: string): Warning {
  return { code: "KEEPER_LOST", message: `The command's keeper ${how}, so the command was stopped.` };
}

export function launcherLost(): Warning {
  return { code: "LAUNCHER_LOST", message: "The launcher was killed, so the command was stopped." };
}

export function decodeCause(payload: Payload): Pick<TreeEnd, "cause" | "warnings"> {
  const kind = CAUSES[payload.number()] ?? "launcher lost";
  const status = payload.number();
  if (kind === "exit") return { cause: decodeWaitStatus(status), warnings: [] };
  if (kind === "limit") return { cause: { kind, limit: LIMITS[status - 1] ?? "memory" }, warnings: [] };
  if (kind === "keeper signalled")
    return { cause: { kind: "lost" }, warnings: [keeperLost(`got ${signalName(status)}`)] };
  if (kind === "asked") return { cause: { kind, outside: status !== 0 }, warnings: [] };
  if (kind !== "launcher lost") return { cause: { kind }, warnings: [] };
  return { cause: { kind: "lost" }, warnings: [launcherLost()] };
}
