import { HawserError } from "../core/errors.js";
import type { Job } from "../exec/job-types.js";
import type { Result, RunOptions } from "../exec/types.js";
import { fallbackOnce } from "../process/fallback.js";
import type { SandboxHandle } from "../sandbox/handle.js";
import type { Shell } from "../shell/types.js";
import type { HelperSandbox } from "../sql/local/helper-sandbox.js";
import { OwnCheckpoints } from "./checkpoints/own.js";
import { JobEvents } from "./events/job-events.js";
import { QueryJobs } from "./queries/query-jobs.js";
import type { ToolGroup, ToolkitOptions } from "./types.js";

export const DEFAULT_STATE = "full";
export const DEFAULT_WAIT_MS = 30_000;
/** Clients give up on a call after 60 s, and the work before and after the wait needs time too. */
export const MAX_WAIT_MS = 50_000;
export const DEFAULT_TIMEOUT_MS = 10 * 60_000;
/** This is below the library's default, because clients limit the size of a tool's result. */
export const DEFAULT_MAX_OUTPUT_BYTES = 30 * 1024;

export interface ShellProvider extends AsyncDisposable {
  current(): Shell;
  /** Whether the shell lives in the host, where this process cannot widen its sandbox. */
  isHosted: boolean;
  /** The shell's sandbox, or for a shell in the host, another that has the same policy. */
  sandbox: SandboxHandle | undefined;
}

export interface ToolSettings
  extends Pick<ToolkitOptions, "state" | "checkpoint" | "redact" | "beforeCall" | "beforeCallTimeoutMs"> {
  /** Whether the user changes a setting with a flag of `hawser mcp`, or with a field of the options of `createTools`. */
  setBy: "flag" | "field";
  /** The groups of tools that are served. */
  groups: readonly ToolGroup[];
  /** The directory in which the shell starts. */
  cwd: string;
  /** The real paths of `cwd` and of the folders that are named for SQL. See `mayWriteFile`. */
  sqlFolders: readonly string[];
  /** The sandbox of the shell and of the local databases, if there is one. Without a shell, it keeps SQL to `sqlFolders`. */
  sandbox?: HelperSandbox | undefined;
  /** Whether `wrap`, or the owner of the shell, may confine the commands in a way that the kit cannot see. */
  hasUnknownBounds?: boolean;
  /** The operator's rules for the group `agents`, and the confinement that its attempts share with the shell. */
  agents?: { options: ToolkitOptions["agents"] } & Pick<ToolkitOptions, "sandbox" | "limits" | "env">;
  waitMs: number;
  timeoutMs: number;
  maxOutputBytes: number;
  /** These options apply to every command. */
  leaseOptions: Pick<RunOptions, "guard" | "config" | "supervisor">;
}

/** How much of a job the client has seen, and the options with which the client started the job. */
interface TrackedJob {
  /** The end of the output that the client has been shown. */
  shownCursor: number;
  /** Where a wait for text starts to look, which is after the last match or the last input. */
  matchCursor: number;
  takesInput: boolean;
  /** A host from an older hawser does not report this in the job's status. */
  timeoutMs: number;
  /** Whether the client has had the hint about buffered output, which is given once. */
  hadBufferHint?: boolean;
}

const UNSEEN_JOB: TrackedJob = { shownCursor: 0, matchCursor: 0, takesInput: false, timeoutMs: Infinity };

/** One client's shell, and the client's position in the output of each job. */
export class ToolSession {
  readonly settings: ToolSettings;
  /** The shell's directory, as it was last reported to the client. */
  cwd: string;
  /** Whether the model has the tool that asks the person to widen the sandbox. */
  canAsk = false;
  /** Whether to show a warning. The model hears only once that the portable back end serves. */
  readonly isNews = fallbackOnce();
  readonly events: JobEvents = new JobEvents(this);
  readonly queries = new QueryJobs();
  readonly checkpoints = new OwnCheckpoints();
  readonly #shells: ShellProvider;
  readonly #tracked = new WeakMap<Job, TrackedJob>();

  constructor(shells: ShellProvider, settings: ToolSettings) {
    this.#shells = shells;
    this.settings = settings;
    this.cwd = settings.cwd;
  }

  get shell(): Shell {
    return this.#shells.current();
  }

  async job(id: string): Promise<Job> {
    const job = (await this.shell.jobs()).find((job) => job.id === id);
    if (job) return job;
    throw new HawserError("JOB_NOT_FOUND", `There is no job ${JSON.stringify(id)}. Use job_list to see the jobs.`);
  }

  /** Finds the job that adopted a command's leftovers, if the shell still has that job. */
  async adoptingJob({ leftovers }: Result): Promise<Job | undefined> {
    const id = leftovers.find(({ fate }) => fate === "adopted")?.jobId;
    return id === undefined ? undefined : (await this.shell.jobs()).find((job) => job.id === id);
  }

  track(job: Job): TrackedJob {
    const tracked = this.#tracked.get(job) ?? { ...UNSEEN_JOB };
    this.#tracked.set(job, tracked);
    return tracked;
  }

  markShown(job: Job, cursor: number): void {
    const tracked = this.track(job);
    tracked.shownCursor = Math.max(tracked.shownCursor, cursor);
  }
}
