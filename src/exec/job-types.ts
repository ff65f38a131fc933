/// <reference lib="esnext.disposable" preserve="true" />
import type { Warning } from "../core/errors.js";
import type { Encoding, Stream } from "../output/types.js";
import type { Result, TerminalSize } from "./types.js";

/** A command that runs in the background. `for await (const line of job)` is short for `job.lines()`. */
export interface Job extends AsyncDisposable, AsyncIterable<string> {
  /** The job's id, which `hawser ps` shows and `hawser stop` takes. */
  readonly id: string;
  /** Settles as `run` would, once the job has ended. You need not await it: a rejection is never unhandled. */
  readonly result: Promise<Result>;
  /** Tells whether the job is running, how old it is, and how much it has printed. */
  status(): Promise<JobStatus>;
  /** Reads the output from a cursor on, without terminal escapes. It consumes nothing, and never waits for output. */
  read(options?: ReadOptions): Promise<Page>;
  /**
   * Yields each line of output as it arrives, exactly as printed and without its line end. The loop ends when the job
   * does, and throws if `result` rejects. Leaving the loop early does not stop the job.
   */
  lines(options?: LinesOptions): AsyncIterableIterator<string>;
  /** Finds the matching lines in all the output that is still kept. A string is matched literally. */
  search(pattern: string | RegExp, options?: SearchOptions): Promise<Found>;
  /** Waits until a condition is met, the job ends or the wait times out. An abort rejects with `ABORTED`. */
  waitFor(until: Until, options?: WaitOptions): Promise<Waited>;
  /** Sends input to a job with `interactive` or `pty`. Rejects if it stays unread for `timeoutMs` (default: 30000). */
  write(data: string | Uint8Array, options?: { timeoutMs?: number | undefined }): Promise<void>;
  /** Types keys by name, such as `enter`, `ctrl-c` and `up`. The job must have `pty`. */
  press(...keys: string[]): Promise<void>;
  /** Closes stdin after the earlier writes. In a terminal, this types Ctrl-D. */
  endInput(): Promise<void>;
  /** Sends a signal such as `SIGINT` to the command's process group. */
  signal(name: string): Promise<void>;
  /** Changes the size of the job's terminal. The job must have `pty`. */
  resize(size: TerminalSize): Promise<void>;
  /** Returns what a person would see in the terminal, even after the job has ended. The job must have `pty`. */
  screen(): Promise<Screen>;
  /** Tells whether the job is waiting for input, judging by the state of its processes and not by its output. */
  waitingForInput(): Promise<InputWait>;
  /** Tells which ports the job listens on, and whether it is busy. It watches the job for `sampleMs` (default: 50). */
  activity(options?: { sampleMs?: number | undefined }): Promise<JobActivity>;
  /** Adds milliseconds to the job's `timeoutMs`. `Infinity` removes it. Resolves to false if the job is ending or has ended. */
  extendTimeout(extraMs: number): Promise<boolean>;
  /** Stops all of the job's processes, and removes its spill files unless `keepOutput` is set. */
  stop(options?: { graceMs?: number | undefined; keepOutput?: boolean | undefined }): Promise<Result>;
  /** Stops the job and removes it from its shell's list, as `await using` does. */
  dispose(): Promise<void>;
}

/** The state of a job at one moment. */
export interface JobStatus {
  /** The job's id. */
  id: string;
  /** The start of the script or command line, with secrets redacted. */
  command: string;
  /** Whether the job is still running. */
  running: boolean;
  /** Whether the job consists of processes that another command left running. */
  adopted: boolean;
  /** Whether the job runs in a terminal. */
  pty: boolean;
  /** The milliseconds since the job started. For a job that has ended, this is how long it ran. */
  ageMs: number;
  /** The size of the output so far, which is also the cursor at its end. */
  bytes: number;
  /** The job's timeout with its extensions, counted from the job's start. Absent if the job has none. */
  timeoutMs?: number;
  /** Present while the command has not started, because its checkpoint is still being made. */
  awaitsCheckpoint?: true;
}

/** What a job's processes are doing. A field is absent if the system does not tell, or if the job has ended. */
export interface JobActivity {
  /** The TCP ports on which the job's processes listen, in ascending order. */
  ports?: number[];
  /** Whether the job used the CPU or the disk during the sample, slept, or was suspended. Absent with `sampleMs: 0`. */
  state?: "busy" | "idle" | "suspended";
  /** For a job that has been silent for a second, a process that probably holds output in its stdio buffer. */
  buffering?: {
    /** The process's id. */
    pid: number;
    /** The name of the process's program, such as `grep`. */
    program: string;
  };
}

/** The options of `Job.read`. */
export interface ReadOptions {
  /** Where to begin, in bytes from the start of the stream. To go on, pass the last `cursor`. Default: 0. */
  cursor?: number | undefined;
  /** The largest size of the returned text. Default: the job's `maxOutputBytes`. */
  maxBytes?: number | undefined;
  /** The stream to read, for a job with `stderr: "separate"`. Each stream has its own cursor. Default: `"stdout"`. */
  stream?: Stream | undefined;
}

/** The options of `Job.lines`. */
export interface LinesOptions extends Omit<ReadOptions, "maxBytes"> {
  /** The encoding of the job's text, such as `"latin1"`. Default: `"utf8"`. */
  encoding?: Encoding | undefined;
  /** Makes the loop throw `ABORTED` when the signal aborts. The job goes on. */
  signal?: AbortSignal | undefined;
}

/** A part of a job's output, as `Job.read` returns it. */
export interface Page {
  /** The output, without terminal escapes and with secrets redacted. */
  text: string;
  /** The cursor to pass to the next read. */
  cursor: number;
  /** How many bytes between the given cursor and `text` are no longer kept. */
  missedBytes: number;
  /** Whether the job has ended and this page reaches the end of its output. */
  done: boolean;
  /** Warnings about output that `text` hides, such as overwritten text. Absent if nothing was hidden. */
  warnings?: Warning[];
}

/** The options of `Job.search`. */
export interface SearchOptions extends Omit<ReadOptions, "maxBytes"> {
  /** The search stops after this many matching lines. Default: 100. */
  maxMatches?: number | undefined;
  /** Makes the search reject with `ABORTED` when the signal aborts. The job goes on. */
  signal?: AbortSignal | undefined;
}

/** The result of `Job.search`. */
export interface Found {
  /** The matching lines, in the order of the output. */
  matches: {
    /** The cursor at which the line starts. */
    cursor: number;
    /** The line. A long line is cut to the part around its match. */
    text: string;
  }[];
  /** The cursor to pass to the next search. */
  cursor: number;
  /** How many bytes were not searched because they are no longer kept. */
  missedBytes: number;
  /** Whether the search stopped at `maxMatches`, before the end of the output so far. */
  more: boolean;
  /** Warnings about output that the search could not see, such as overwritten text. Absent if nothing was hidden. */
  warnings?: Warning[];
}

/** The condition for which `Job.waitFor` waits. */
export type Until =
  | {
      /** Waits for this text in the output. The echo of input does not count. */
      text: string | RegExp;
    }
  | {
      /** Waits until the job has opened this port, and the port accepts a loopback connection. */
      port: number;
    }
  | {
      /** Waits until the job has ended. */
      exit: true;
    }
  | {
      /** Waits until `Job.waitingForInput` answers `"yes"`. */
      input: true;
    };

/** The options of `Job.waitFor`. */
export interface WaitOptions extends ReadOptions {
  /** How many milliseconds to wait before resolving with the reason `"timeout"`. The job goes on. Default: 30000. */
  timeoutMs?: number | undefined;
  /** Makes the wait reject with `ABORTED` when the signal aborts. The job goes on. */
  signal?: AbortSignal | undefined;
}

/** The result of `Job.waitFor`. */
export interface Waited {
  /** Why the wait ended. A wait for `{ exit: true }` gives `"exited"`, never `"matched"`. */
  reason: "matched" | "exited" | "timeout";
  /** The output between the given cursor and the returned cursor. If that exceeds `maxBytes`, this is its end. */
  text: string;
  /** The cursor at the end of the line that matched, or else at the end of the output so far. */
  cursor: number;
  /** How many bytes between the given cursor and `text` were left out. */
  skippedBytes: number;
  /** Reports a port that is not the job's, a match that was only the echo of input, or output that `text` hides. */
  warnings?: Warning[];
}

/** What a job's terminal shows. */
export interface Screen extends TerminalSize {
  /** The visible rows, without trailing blanks. */
  text: string;
  /** The position of the terminal's cursor. */
  cursor: {
    /** The cursor's row, counted from 0 at the top. */
    row: number;
    /** The cursor's column, counted from 0 at the left. */
    column: number;
  };
  /** Whether the program has switched to the alternate screen, as `vim` and `less` do. Absent if it has not. */
  fullScreen?: true;
  /** Whether the program has asked that pasted text be marked as such. Absent if it has not. */
  bracketedPaste?: true;
}

/** Whether a job is waiting for input. */
export type InputWait =
  | {
      /** `"yes"` means that the job is blocked in a read. `"maybe"` means that it polls, as some servers also do. */
      is: "yes" | "maybe";
      /** The last line of output that is not blank. */
      prompt: string;
    }
  | {
      /** The job is neither reading nor polling its input. */
      is: "no";
    }
  | {
      /** The system does not show what the job's processes are doing. */
      is: "unknown";
      /** Why hawser cannot tell. */
      reason: string;
    };
