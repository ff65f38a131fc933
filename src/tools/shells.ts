// The shell of a model's tools, and the check at their start that its sandbox and limits can be had.
import type { Result } from "../exec/types.js";
import { selectBackend } from "../process/select.js";
import { SandboxHandle } from "../sandbox/handle.js";
import { checkedPolicy } from "../sandbox/policy.js";
import { ShellCore } from "../shell/core.js";
import { shellOn } from "../shell/local-shell.js";
import type { Shell, ShellOptions } from "../shell/types.js";
import type { HelperSandbox } from "../sql/local/helper-sandbox.js";
import { environmentForModel } from "./environment.js";
import type { ShellProvider } from "./session.js";

const TRIAL_TIMEOUT_MS = 30_000;

export type ToolShellOptions = ShellOptions & { cwd: string };

export function localShell(options: ToolShellOptions): ShellProvider {
  const core = new ShellCore({ ...options, env: environmentForModel(options.env) });
  const shell = shellOn(core);
  return { current: () => shell, isHosted: false, sandbox: core.sandbox, [Symbol.asyncDispose]: shell.close };
}

/** A shell that belongs to the caller, and that stays open when the tools close. */
export function borrowedShell(shell: Shell): ShellProvider {
  return {
    current: () => shell,
    isHosted: "disconnect" in shell,
    sandbox: undefined,
    async [Symbol.asyncDispose]() {},
  };
}

/** The host keeps its shell's sandbox to itself, so this process has a second one with the same policy, for SQL. */
export function sandboxBesideHost({ sandbox, cwd }: ToolShellOptions): SandboxHandle | undefined {
  return sandbox && new SandboxHandle(checkedPolicy(sandbox, cwd, process.env.HOME), { ...process.env }, false);
}

/** Runs a command that does nothing, and throws `SANDBOX_UNAVAILABLE` if the shell cannot have its sandbox or limits. */
export async function trialCommand(shell: Shell): Promise<Result> {
  await using result = await shell.run(["/bin/sh", "-c", ":"], { timeoutMs: TRIAL_TIMEOUT_MS, checkpoint: false });
  return result;
}

export async function sandboxForSql({ sandbox }: ShellProvider): Promise<HelperSandbox | undefined> {
  if (!sandbox) return undefined;
  const { ShellHelperSandbox } = await import("../sql/local/helper-sandbox.js");
  return ShellHelperSandbox.open(sandbox, (await selectBackend()).backend);
}
