// The part of a shell that the options `state` and `profile` add. It is loaded by the first command that needs it.

import { execute } from "../../commands/execute.js";
import { onAbort } from "../../core/async.js";
import type { Warning } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import type { Execution } from "../../exec/execution.js";
import type { CommandPlan } from "../../exec/plan.js";
import type { PlanContext, ShellContext } from "../../exec/tree-request.js";
import type { Command, Result, RunOptions } from "../../exec/types.js";
import { withUmask } from "../../process/program.js";
import type { ShellState } from "../state.js";
import type { StateOptions } from "../state-options.js";
import { ShellMemory, type Visit } from "./memory.js";
import { PROFILE_OPTIONS, PROFILE_SCRIPT, tidyProfile } from "./profile.js";

/** Plans a command from the shell's present directory and exported variables. */
export type PlanInShell = (
  command: Command,
  options: RunOptions,
  context: PlanContext,
  fullStart?: ShellContext["fullStart"],
) => CommandPlan;

export interface PlannedVisit {
  planned: CommandPlan;
  /** It is `undefined` unless the command is a script that reports its full state. */
  visit?: Visit | undefined;
}

export class FullShell {
  readonly #state: ShellState;
  readonly #plan: PlanInShell;
  readonly #memory: ShellMemory | undefined;
  /** It is `undefined` once the profile has been read, or has failed. */
  #unreadProfile: StateOptions["profile"];
  #reading: { execution: Execution; done: Promise<void>; waiting: number } | undefined;
  #warning: Warning | undefined;

  constructor(state: ShellState, options: StateOptions, plan: PlanInShell) {
    this.#state = state;
    this.#plan = plan;
    this.#memory = options.state === "full" ? new ShellMemory(state.env) : undefined;
    this.#unreadProfile = options.profile;
  }

  get isReady(): boolean {
    return this.#unreadProfile === undefined;
  }

  /** Resolves once the profile has been read, or `stopped` aborts. The last command to stop waiting stops the reading. */
  async getReady(context: PlanContext, stopped: AbortSignal): Promise<void> {
    while (this.#unreadProfile && !stopped.aborted) {
      this.#reading ??= this.#readProfile(context, this.#unreadProfile.timeoutMs);
      const reading = this.#reading;
      reading.waiting++;
      let cancel = () => {};
      const stop = new Promise<void>((resolve) => {
        cancel = onAbort(stopped, () => resolve());
      });
      try {
        await Promise.race([reading.done, stop]);
      } finally {
        cancel();
        if (--reading.waiting === 0 && stopped.aborted) {
          reading.execution.stop("stopped");
          await settled(reading.done);
        }
      }
    }
  }

  plan(command: Command, options: RunOptions, context: PlanContext): PlannedVisit {
    const memory = this.#memory;
    if (!memory) return { planned: this.#plan(command, options, context) };
    const { planned, visit } = this.#planWith(memory, command, options, context, false);
    if (!visit && memory.umask && Number.parseInt(memory.umask, 8) !== planned.tree.umask)
      Object.assign(planned.tree, withUmask(planned.tree, memory.umask, (context.client?.env ?? process.env).PATH));
    return { planned, visit };
  }

  /** Notes a script's status, and tells the first script about a profile that failed. */
  finish({ tree, carryStateUntil }: CommandPlan, result: Result): void {
    if (!tree.captureState) return;
    if (this.#warning) result.warnings.push(this.#warning);
    this.#warning = undefined;
    const { outcome } = result;
    if (this.#memory && !carryStateUntil?.aborted && outcome.kind !== "stopped")
      this.#memory.status = outcome.kind === "exit" ? outcome.code : 1;
  }

  #planWith(memory: ShellMemory, command: Command, options: RunOptions, context: PlanContext, isInteractive: boolean) {
    let visit: Visit | undefined;
    const planned = this.#plan(command, options, context, (script, env, umask) => {
      visit = memory.visit({ script, env, umask, ownNames: new Set(Object.keys(options.env ?? {})) });
      return { ...visit.start, isInteractive };
    });
    return { planned, visit };
  }

  /** If the profile cannot even start, as in a sandbox that cannot be had, the commands that wait for it fail too. */
  #readProfile({ client }: PlanContext, timeoutMs: number): { execution: Execution; done: Promise<void>; waiting: 0 } {
    const context = client ? { client: { ...client, jobId: undefined, observers: undefined } } : {};
    const memory = this.#memory ?? new ShellMemory(this.#state.env);
    const { planned, visit } = this.#planWith(
      memory,
      PROFILE_SCRIPT,
      { ...PROFILE_OPTIONS, timeoutMs, checkpoint: false },
      context,
      true,
    );
    const onResult = (result: Result, bytes: Buffer | undefined) => {
      if (result.outcome.kind === "stopped" && this.#reading?.waiting === 0) return;
      const env = Object.fromEntries(planned.tree.env.map((entry) => entry.split(/=(.*)/s, 2)));
      const parse = (report: Buffer) =>
        (visit as Visit).parse(report, (parsed) => tidyProfile(parsed, { cwd: planned.tree.cwd, env }, result));
      const reason =
        result.outcome.kind === "timeout"
          ? `they took longer than ${timeoutMs} ms`
          : this.#state.takeOver(planned, result.outcome, bytes, parse);
      const message = `The shell started without the user's profile and rc files, because ${reason}.`;
      if (reason) this.#warning = { code: "PROFILE_FAILED", message };
      this.#unreadProfile = undefined;
    };
    const execution = execute(planned, { onResult });
    const done = execution.result.finally(() => (this.#reading = undefined)).then((result) => result.dispose());
    return { execution, done, waiting: 0 };
  }
}
