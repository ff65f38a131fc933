/// <reference lib="esnext.disposable" preserve="true" />
import { onAbort } from "../core/async.js";
import { HawserError } from "../core/errors.js";
import { checkNames } from "../core/validate.js";
import { plan } from "../exec/plan.js";
import type { Result, RunOptions } from "../exec/types.js";
import { reportFallback } from "../process/fallback.js";
import { createShell } from "../shell/shell.js";
import type { Shell, ShellOptions } from "../shell/types.js";

export const DEFAULT_TOOL_TIMEOUT_MS = 10 * 60 * 1000;

const COMMAND_OPTIONS = [
  "timeoutMs",
  "idleTimeoutMs",
  "graceMs",
  "drainMs",
  "signal",
  "onOutput",
  "observerTimeoutMs",
  "maxOutputBytes",
  "maxSpillBytes",
  "redact",
  "leftovers",
  "requireKeeper",
  "checkpoint",
] as const;

const PROTECTIONS = ["sandbox", "wrap", "limits"] as const;

type CommandOptions = Pick<RunOptions, (typeof COMMAND_OPTIONS)[number]>;

/**
 * The options of a shell tool. `cwd`, `env`, `sandbox`, `wrap` and `limits` set up the tool's own shell. With `shell`,
 * the last three narrow that shell for the tool's commands. The options of `run` apply to each command.
 * `timeoutMs` applies when the model gives no timeout. It defaults to 10 minutes, except in pi, which has no limit.
 */
export interface ToolOptions extends CommandOptions, Pick<ShellOptions, "cwd" | "env" | "sandbox" | "wrap" | "limits"> {
  /** The shell to run commands in. You must close it yourself. By default, the tool creates and closes its own shell. */
  shell?: Shell | undefined;
}

/** The members that every tool has, in addition to those that its framework requires. */
export interface Closable extends AsyncDisposable {
  /** The shell that runs the tool's commands. Use `shell.jobs()` to read or stop their background jobs. */
  readonly shell: Shell;
  /** Closes the tool's own shell, which stops its commands and jobs. A shell that you passed in stays open. */
  close(): Promise<void>;
}

export class ToolShell {
  readonly handle: Closable;
  readonly #defaults: RunOptions;

  /** `create` makes the tool's own shell. */
  constructor(options: ToolOptions, create: (options: ShellOptions) => Shell = createShell) {
    checkNames("option", options, ["shell", "cwd", "env", ...PROTECTIONS, ...COMMAND_OPTIONS]);
    const { shell: given, cwd, env, sandbox, wrap, limits, ...defaults } = options;
    const protections = { sandbox, wrap, limits };
    if (given && (cwd !== undefined || env !== undefined)) {
      throw new HawserError("INVALID_OPTION", "cwd and env cannot be combined with shell. Pass them to createShell.");
    }
    if (wrap && given && "disconnect" in given)
      throw new HawserError(
        "INVALID_OPTION",
        "wrap is a function, which cannot be sent to the host. Use sandbox instead.",
      );
    // Frameworks show a failed call only to the model, so the programmer sees a wrong option only if it throws here.
    plan("", { ...defaults, ...protections }, { shell: { cwd: "/", env: {} } });
    const shell = given ?? create({ cwd, env, ...protections });
    const close = async () => (given ? undefined : shell.close());
    this.handle = { shell, close, [Symbol.asyncDispose]: close };
    this.#defaults = given ? { ...defaults, ...protections } : defaults;
  }

  /** The options in `call` override the defaults, except that both signals can abort the command. */
  async run(script: string, call: RunOptions): Promise<Result> {
    const either = new AbortController();
    // On Node 20, `AbortSignal.any` would leak memory with every call on a long-lived signal.
    const cancels = [this.#defaults.signal, call.signal].map((signal) => {
      if (signal?.aborted) either.abort();
      return signal && onAbort(signal, () => either.abort());
    });
    try {
      const { signal } = either;
      const result = await this.handle.shell.run(script, {
        ...this.#defaults,
        ...call,
        signal,
        carryStateUntil: signal,
      });
      reportFallback(result);
      return result;
    } finally {
      for (const cancel of cancels) cancel?.();
    }
  }
}

/** Models write 0 or null for "no preference". */
export function positive(value: number | null | undefined): number | undefined {
  return typeof value === "number" && value > 0 ? value : undefined;
}
