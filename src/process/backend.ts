import type { Warning } from "../core/errors.js";
import type { ProcessIdentity } from "../core/identity.js";
import type { Containment, Strength } from "./capabilities.js";
import type { FullStart } from "./full-state.js";
import type { TerminalModes } from "./terminal-modes.js";

export const DEFAULT_GRACE_MS = 2000;

export interface Backend {
  readonly name: Containment;
  readonly strength: Strength;
  /** The warning for each result, if this back end serves only because the keeper cannot. */
  readonly fallback?: Warning;
  launch(request: TreeRequest, sink: OutputSink): Tree;
  /** Has `path` removed when the owner ends, in whatever way. Call it before making the folder. */
  guardFolder(path: string): void;
  /** Resolves to `undefined` if this back end starts no bash ahead of its script. */
  loadStandbys?(): Promise<WaitingBashes | undefined>;
}

/** Bashes that were started ahead of their scripts. `launch` uses the one with its request's marker, if that one fits. */
export interface WaitingBashes {
  /** Starts a bash for a script like that of `model`, which waits for `waitMs`. Any failure only means that none waits. */
  add(model: TreeRequest, waitMs: number): void;
  /** Calls `launch`, which may give this bash a script. The back end checks meanwhile that the bash is as good as new. */
  whileChecking<T>(marker: string, launch: () => T): T;
  /** Resolves once the bash with this marker is gone, unless a command has taken it. */
  dismiss(marker: string): Promise<void>;
}

type Stream = "stdout" | "stderr";

export interface OutputSink {
  /** The bytes are valid only during the call. */
  push(bytes: Buffer, stream: Stream): void;
  /** So many bytes are left out here, as `Tree.keepOnlyTail` allowed. */
  skip(count: number, stream: Stream): void;
  /** The command's own output ends here. What follows is from its held leftovers. */
  hold(): void;
}

export interface TreeRequest {
  argv: readonly [string, ...string[]];
  /** Given to the program on `SCRIPT_FD`. */
  script: string | undefined;
  /** Where to look for `argv[0]`. */
  searchPath: string;
  cwd: string;
  /** `NAME=value` entries, the marker among them. */
  env: readonly string[];
  umask: number;
  marker: string;
  stdin: boolean;
  terminal: { columns: number; rows: number } | undefined;
  /** Have the script report its directory and exported variables. */
  captureState: boolean;
  /** The script cannot change its state, so `script` tells bash to report none. */
  isStateless?: boolean | undefined;
  /** With this, the script reports its full state. `argv` and `script` already include what it says. */
  fullStart?: FullStart | undefined;
  /** Whether `argv` is that of a user's wrapper. */
  isWrapped?: boolean;
  separateStderr: boolean;
  /** Report leftovers alive, and leave it to the owner to hand them over or close the tree. */
  holdLeftovers: boolean;
  /** Note which TCP listeners are there before the command starts. */
  noteListeners: boolean;
  timeoutMs: number;
  idleTimeoutMs: number;
  graceMs: number;
  drainMs: number;
  /** Only the keeper on Linux obeys these two. The caller must not give them to another back end. */
  limits?: { memoryBytes?: number | undefined; processes?: number | undefined; cpuMs?: number | undefined } | undefined;
  sandbox?: TreeSandbox | undefined;
}

/** native/sandbox.h describes these fields. */
export interface TreeSandbox {
  rules: readonly string[];
  endpoints: readonly string[];
  registry: string;
  holder: ProcessIdentity | undefined;
  proxyPort: number;
  proxyClient: number;
}

export interface TreeDenial {
  kind: "write" | "read" | "connect";
  target: string;
}

/** A command and all that it starts. */
export interface Tree {
  /** Settles after the last output, with the tree gone or held. Rejects only if the command could not start. */
  readonly ended: Promise<TreeEnd>;
  /** The final account, which for held leftovers has the cause of their own end. */
  readonly finished: Promise<TreeEnd>;
  /** Resolves when there is room for more, to false if the command takes no more input. One call at a time. */
  write(bytes: Uint8Array): Promise<boolean>;
  endInput(): void;
  resize?(columns: number, rows: number): void;
  /** The present settings of the command's terminal. Resolves to undefined once the command has ended. */
  terminalModes?(): Promise<TerminalModes | undefined>;
  /** The inodes that `noteListeners` found. Resolves to undefined if the system did not tell. */
  listenersBefore(): Promise<readonly number[] | undefined>;
  /** Once the command has started. Rejects if it could not tell. */
  inspect(): Promise<Members>;
  /** From now on it does not keep Node alive, as for a helper. It is stopped when the owner ends. */
  unref(): void;
  /** Backpressure. A bounded amount of output may still arrive. */
  setPaused(paused: boolean): void;
  /** From now on only the last `tailBytes` of a stream matter, and the back end may leave out the rest. */
  keepOnlyTail?(stream: Stream, tailBytes: number): void;
  /** Postpones the timeout. Resolves to false if the command has exited or is being stopped. Rejects if it could not tell. */
  extendTimeout(extraMs: number): Promise<boolean>;
  /** A later call can only shorten the grace period. */
  stop(graceMs: number): void;
  /** Lets held leftovers live on. `record` is a file to remove when they end. False if it is too late. */
  handOver(record: string | undefined): Promise<boolean>;
  /** Stops whatever is left, and resolves to the final account. Safe to call at any time, and again. */
  close(): Promise<TreeEnd>;
}

export interface Members {
  /** The process group in the terminal's foreground, or else the command's own. */
  foreground: number;
  /** The command has a terminal, but the kernel does not tell which group is in its foreground. */
  foregroundHidden?: boolean;
  processes: (ProcessIdentity & { group: number })[];
  /** The system's name for the command's stdin, such as `pipe:[12]`. Empty once that is closed. */
  input: string | undefined;
}

export const NO_MEMBERS: Members = { foreground: 0, processes: [], input: "" };

export type TreeCause =
  | { kind: "exit"; code: number }
  | { kind: "signal"; signal: string }
  | { kind: "timeout" }
  | { kind: "idle" }
  | { kind: "limit"; limit: "memory" | "processes" | "cpu" }
  /** With `outside`, `hawser stop` or an outer hawser asked before the owner did. */
  | { kind: "asked"; outside?: boolean }
  | { kind: "lost" };

export interface TreeEnd {
  cause: TreeCause;
  leftovers: TreeLeftover[];
  /** Leftovers are alive, waiting for `handOver` or `close`. */
  held: boolean;
  /** The wait for output ended while something still held it open. */
  drainCut: boolean;
  /** How much of its input the command left unread, where the back end can tell. */
  unreadBytes?: number;
  /** What `captureState` gave, if the script got that far. */
  state?: Buffer | undefined;
  /** What the sandbox refused since the last account. */
  denials?: TreeDenial[];
  warnings: Warning[];
  usage: { durationMs: number; cpuMs?: number; peakMemoryBytes?: number };
}

export interface TreeLeftover extends ProcessIdentity {
  command: string;
  /** Whether `command` is only the start of the command line. */
  cut: boolean;
  fate: "stopped" | "kept" | "adopted" | "survived";
  jobId?: string;
}

/** The end of a command that was stopped before it began. */
export function neverStarted(): TreeEnd {
  return {
    cause: { kind: "asked" },
    leftovers: [],
    held: false,
    drainCut: false,
    warnings: [],
    usage: { durationMs: 0 },
  };
}

/** The account after a stop: whoever is not among the survivors was stopped. */
export function afterStop(named: readonly TreeLeftover[], survivors: readonly TreeLeftover[]): TreeLeftover[] {
  const survived = new Set(survivors.map(({ pid }) => pid));
  const stopped = named.filter(({ pid }) => !survived.has(pid));
  return [...stopped.map((leftover) => ({ ...leftover, fate: "stopped" as const })), ...survivors];
}

export function unconfirmed(reason: string): Warning {
  return { code: "CLEANUP_UNCONFIRMED", message: `Some of the command's processes may still be running: ${reason}.` };
}
