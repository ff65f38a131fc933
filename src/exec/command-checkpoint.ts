// The stages before and after a command that has a checkpoint. The work is in src/checkpoints, which is loaded on demand.
import { HawserError, messageOf, type Warning } from "../core/errors.js";
import { redactText } from "../output/redact.js";
import type { CheckpointPlan } from "./checkpoint-option.js";
import { type CommandPlan, shownCommand } from "./plan.js";
import type { Result } from "./types.js";

export interface CheckpointRequest extends Pick<CheckpointPlan, "home" | "onProgress"> {
  cwd: string;
  /** The command as it may be stored and shown. */
  command: string;
  /** The marker of the command's tree. */
  marker: string;
  signal: AbortSignal;
}

export interface CheckpointReport extends Pick<Result, "changes" | "changeSummary" | "checkpoint" | "warnings"> {
  /** The checkpoint that goes on for the command's adopted leftovers. */
  next?: OpenCheckpoint | undefined;
}

export interface OpenCheckpoint {
  /** Compares the project with the checkpoint, and records what changed. Never rejects. */
  finish(options: { goesOn: boolean }): Promise<CheckpointReport>;
}

export type LoadCheckpoints = () => Promise<{
  /** Resolves to `undefined` if the directory is missing, for which the command itself has the right error. */
  beginCheckpoint(request: CheckpointRequest): Promise<OpenCheckpoint | undefined>;
}>;

export class CommandCheckpoint {
  readonly #plan: CommandPlan;
  readonly #load: LoadCheckpoints;
  readonly #warnings: Warning[] = [];
  #open: Promise<OpenCheckpoint | undefined> | OpenCheckpoint | undefined;
  #report: Promise<CheckpointReport | undefined> | undefined;

  constructor(plan: CommandPlan, load: LoadCheckpoints) {
    this.#plan = plan;
    this.#load = load;
  }

  async begin(signal: AbortSignal): Promise<void> {
    const { tree, checkpoint } = this.#plan;
    const request = { cwd: tree.cwd, command: shownCommand(this.#plan), marker: tree.marker, signal };
    try {
      this.#open = await (await this.#load()).beginCheckpoint({
        ...request,
        home: checkpoint?.home,
        onProgress: checkpoint?.onProgress,
      });
    } catch (cause) {
      if (signal.aborted) return;
      const why = `because no checkpoint could be made. ${messageOf(cause)}`;
      if (!checkpoint?.isOptional)
        throw new HawserError("CHECKPOINT_FAILED", `The command did not run, ${why}`, { cause });
      this.#warnings.push({ code: "CHECKPOINT_FAILED", message: `The command cannot be undone, ${why}` });
    }
  }

  /** Ends this checkpoint, and begins one for the job that adopts the leftovers. No change falls between the two. */
  continueIn(successor: CommandCheckpoint): void {
    if (!successor.#report) successor.#open = this.finish(true).then((report) => report?.next);
  }

  finish(goesOn = false): Promise<CheckpointReport | undefined> {
    this.#report ??= Promise.resolve(this.#open).then((open) => open?.finish({ goesOn }));
    return this.#report;
  }

  async addTo(result: Result): Promise<void> {
    const { changes, changeSummary, checkpoint, warnings = [] } = (await this.finish()) ?? {};
    const shown = (text: string) => redactText(text, this.#plan.output.redact);
    if (changes) result.changes = changes.map(({ path, kind }) => ({ path: shown(path), kind }));
    if (changeSummary) result.changeSummary = shown(changeSummary);
    if (checkpoint) result.checkpoint = checkpoint;
    for (const { code, message } of [...this.#warnings, ...warnings])
      result.warnings.push({ code, message: shown(message) });
  }
}
