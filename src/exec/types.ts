/// <reference lib="esnext.disposable" preserve="true" />
import type { CancelledLease } from "../core/cancelled.js";
import type { HawserError, Warning } from "../core/errors.js";
import type { Capture, Encoding, Observers } from "../output/types.js";
import type { Containment } from "../process/capabilities.js";
import type { Denial, SandboxOption, Wrap } from "../sandbox/types.js";

/** A command to run. A string is a bash script. An array is a program and its arguments, which no shell interprets. */
export type Command = string | readonly string[];

/** Environment variables to add to those of the calling process. The value `undefined` removes a variable. */
export type Env = Readonly<Record<string, string | undefined>>;

/** The size of a terminal, in characters. */
export interface TerminalSize {
  /** The terminal's width, from 2 to 1000. */
  columns: number;
  /** The terminal's height, from 1 to 1000. */
  rows: number;
}

/** The options of `run` and `start`, and of the shell methods with those names. An unknown option is refused. */
export interface RunOptions extends Observers {
  /** The command's working directory. Default: the shell's directory, or else that of the calling process. */
  cwd?: string | undefined;
  /** Variables to add to the environment that the command inherits. The value `undefined` removes a variable. */
  env?: Env | undefined;
  /** Input for the command. By default the command reads /dev/null, so a prompt ends at once. */
  stdin?: string | Uint8Array | AsyncIterable<Uint8Array> | undefined;
  /** Keeps a job's stdin open for `Job.write`. A job with `pty` is always interactive. Default: `false`. */
  interactive?: boolean | undefined;
  /** Runs the command in a terminal, 120 by 40 unless you give a size. Needs the keeper back end. Default: `false`. */
  pty?: boolean | TerminalSize | undefined;
  /** Stops the command this many milliseconds after its start, with the outcome `timeout`. Default: no limit. */
  timeoutMs?: number | undefined;
  /** Stops the command after this many milliseconds without output, with the outcome `idle`. Default: no limit. */
  idleTimeoutMs?: number | undefined;
  /** How many milliseconds a command that is being stopped gets between SIGTERM and SIGKILL. Default: 2000. */
  graceMs?: number | undefined;
  /** How long to wait for output from a process that outlives the command. Default: 1000, or 500 with `"adopt"`. */
  drainMs?: number | undefined;
  /** Stops the command when the signal aborts. The call does not reject, and its outcome is `aborted`. */
  signal?: AbortSignal | undefined;
  /**
   * In a shell: once this signal has aborted, the command can no longer change the shell's directory or variables.
   * The command itself goes on. Abort the signal when you stop waiting for the command.
   */
  carryStateUntil?: AbortSignal | undefined;
  /** How long one call of `onOutput` or `onBytes` may take before it fails with `OBSERVER_TIMEOUT`. Default: 5000. */
  observerTimeoutMs?: number | undefined;
  /** `"merge"`, the default, puts stderr into `output` in its exact order. `"separate"` fills `Result.stderr`. */
  stderr?: "merge" | "separate" | undefined;
  /** The largest size of each stream's `text`, up to 64 MiB. Longer output loses its middle. Default: 50 KiB. */
  maxOutputBytes?: number | undefined;
  /**
   * Returns the output exactly, and not as clean text: as bytes in `data` for `"buffer"`, or else decoded in `text`.
   * `maxOutputBytes` then defaults to 64 MiB, and longer output loses its end. Default: clean text from UTF-8.
   */
  encoding?: Encoding | undefined;
  /**
   * Rejects with a `CommandError` unless the command exits with 0. With `encoding`, output that exceeds `maxOutputBytes`
   * rejects too. Default: `false`.
   */
  throwOnFailure?: boolean | undefined;
  /** The total size of the spill files, which save output that outgrows `text`. 0 saves none. Default: 64 MiB. */
  maxSpillBytes?: number | undefined;
  /** Keeps the spill files after the result is disposed and the calling process has exited. Default: `false`. */
  keepSpill?: boolean | undefined;
  /** If a spill file cannot be written, `"report"` (the default) sets `spillError`, and `"reject"` fails the call. */
  spillFailure?: "report" | "reject" | undefined;
  /** Secrets to replace with `[redacted]` wherever output or a command line is shown or saved. Default: none. */
  redact?: readonly string[] | undefined;
  /**
   * What happens to processes that still run when the command exits. `"stop"` ends them, `"keep"` lets them outlive the
   * calling process, and `"adopt"` makes them a job of the shell. Default: `"stop"`, or `"adopt"` in a shell.
   */
  leftovers?: "stop" | "keep" | "adopt" | undefined;
  /**
   * Rejects with `KEEPER_UNAVAILABLE`, and starts nothing, unless the keeper back end can run the command. By default the
   * portable back end serves where the keeper cannot, and the result has a warning.
   */
  requireKeeper?: boolean | undefined;
  /**
   * Confines the command's writes, its reading of secrets, and its network. If this system cannot, the call rejects with
   * `SANDBOX_UNAVAILABLE`. In a sandboxed shell, it can only narrow the shell's sandbox. Default: no sandbox.
   */
  sandbox?: SandboxOption | undefined;
  /** Puts another sandbox around the command. It gets the program and its arguments, and returns those to run instead. */
  wrap?: Wrap | undefined;
  /** Kills all of the command's processes when together they pass a limit, with the outcome `limit`. Default: none. */
  limits?: Limits | undefined;
  /**
   * Records the project's files before the command, so that the result lists what changed and `undo` can put it back. If
   * that fails, the call rejects with `CHECKPOINT_FAILED`. With `"optional"`, the command runs with a warning instead.
   * Default: `false`, or the shell's setting.
   */
  checkpoint?: boolean | "optional" | undefined;
  /** Scripts that cancel work which the command starts on another system. They run unless the command exits with 0. */
  lease?: ScriptLease | undefined;
  /** A PostgreSQL URL or connection name. hawser cancels queries that the command's libpq programs leave running. */
  guard?: string | undefined;
  /** The file that defines the name in `guard`. Default: `HAWSER_CONFIG`, or `~/.config/hawser/config.yaml`. */
  config?: string | undefined;
  /** With `"optional"`, a command with `lease` or `guard` starts even without a supervisor. Default: `"required"`. */
  supervisor?: "required" | "optional" | undefined;
}

/** Limits on a command and all that it starts. hawser samples them, so a command can overshoot for some milliseconds. */
export interface Limits {
  /** The most memory that the processes may have resident. A page that they share counts once. */
  memoryBytes?: number | undefined;
  /** The most processes that may be alive at once. Threads do not count. */
  processes?: number | undefined;
  /** The most user and system CPU time, with that of the processes that have ended. */
  cpuMs?: number | undefined;
}

/** Scripts that cancel a command's work on another system. They get its directory, environment and sandbox policy. */
export interface ScriptLease {
  /** A bash script that cancels the work, maybe more than once. All scripts find the lease's id in `HAWSER_LEASE`. */
  cancel: string;
  /** A bash script that exits with 0 once the work is over. Without this script, no cancel counts as confirmed. */
  confirm?: string | undefined;
  /** The time limit in milliseconds for all runs of `cancel` and `confirm` together. Default: 5000. */
  cancelTimeoutMs?: number | undefined;
  /** How long the calling process may be suspended, as by Ctrl-Z, before the work is cancelled. Default: 10000. */
  frozenMs?: number | undefined;
}

/** Why a command ended. If there were several causes, this is the first. Later releases may add kinds. */
export type Outcome =
  | {
      /** The command exited by itself. */
      kind: "exit";
      /** The command's exit code. */
      code: number;
    }
  | {
      /** A signal that was not part of a stop killed the command. */
      kind: "signal";
      /** The name of the signal, such as `SIGSEGV`. */
      signal: string;
    }
  | {
      /** The command ran for longer than `timeoutMs`. */
      kind: "timeout";
    }
  | {
      /** The command printed nothing for `idleTimeoutMs`. */
      kind: "idle";
    }
  | {
      /** The command's processes passed one of its `limits`. */
      kind: "limit";
      /** The limit that they passed. */
      limit: "memory" | "processes" | "cpu";
    }
  | {
      /** The `signal` option aborted. */
      kind: "aborted";
    }
  | {
      /** `Job.stop`, `Shell.close` or `hawser stop` stopped the command. */
      kind: "stopped";
    }
  | {
      /** The command's keeper or launcher process was killed. `Result.warnings` says which. */
      kind: "lost";
    };

/** A process that was still running when the command ended. */
export interface Leftover {
  /** The process id. */
  pid: number;
  /** The process's command line, with secrets redacted. A line that was cut short ends in `…`. */
  command: string;
  /** What became of the process. `"survived"` means that hawser could not stop it. Later releases may add fates. */
  fate: "stopped" | "kept" | "adopted" | "survived";
  /** The id of the job that adopted the process. It is present only if `fate` is `"adopted"`. */
  jobId?: string;
}

/** A file, a link or an empty folder that a command changed. */
export interface Change {
  /** The path, relative to the project. A byte that is not UTF-8 is shown as U+FFFD. */
  path: string;
  /** What happened to the path. A new mode counts as `modified`, and so does a file that became a folder. */
  kind: "added" | "modified" | "deleted";
}

/** The error of a command with `throwOnFailure`. Its code is `COMMAND_FAILED`, or `TOO_LARGE` for output that was cut. */
export interface CommandError extends HawserError {
  /** The result that the call would have returned without `throwOnFailure`. */
  readonly result: Result;
}

/** The result of a command, however the command ended. It is plain data that `JSON.stringify` accepts. */
export interface Result extends AsyncDisposable {
  /** Whether the command exited with code 0. */
  ok: boolean;
  /** Why the command ended, with its exit code or signal if it has one. */
  outcome: Outcome;
  /** The command's stdout and stderr together. With `stderr: "separate"`, this is only stdout. */
  output: Capture;
  /** The command's stderr. It is present only with `stderr: "separate"`. */
  stderr?: Capture;
  /** The processes that were still running when the command ended, and what became of each. */
  leftovers: Leftover[];
  /** The work on other systems, such as queries, that hawser cancelled when the command ended. */
  leases: CancelledLease[];
  /** The back end that ran the command and tracked its processes. */
  containment: Containment;
  /** Whether hawser stopped waiting for output while a process still held it open, so that later output is missing. */
  drainCut: boolean;
  /** The problems that came up beside the command, and did not fail it. */
  warnings: Warning[];
  /** The milliseconds from the command's start until all of its processes were gone. */
  durationMs: number;
  /** The user and system CPU time of all of the command's processes. Only the keeper back end measures it. */
  cpuMs?: number;
  /** The peak resident size of the command's largest process, or with `limits`, of all together. Only the keeper measures it. */
  peakMemoryBytes?: number;
  /** The limits that applied to the command. It is present only if there were some. */
  limits?: Limits;
  /** What the sandbox refused, even if the command hid the error. It is present only in a sandbox on Linux. */
  denials?: Denial[];
  /** What the command changed in its project, sorted by path. It is present only with the `checkpoint` option. */
  changes?: Change[];
  /** The changes in a few words, such as `Deleted 214 files under src/`. It is absent if nothing changed. */
  changeSummary?: string;
  /** The id that `undo` takes. It is `"unchanged"` if the command changed nothing, because nothing is stored then. */
  checkpoint?: string;
  /** The state of the shell after the command. It is present only for a command in a shell. */
  shell?: {
    /** The shell's directory, in which its next command starts. */
    cwd: string;
    /** Whether the shell took over the command's changes to the directory and variables. */
    stateCaptured: boolean;
  };
  /** Removes the spill files, as `await using` does. If the removal fails, you can call this again. */
  dispose(): Promise<void>;
}
