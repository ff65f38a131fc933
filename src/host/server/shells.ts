// The host's shells, and the life of their sandboxes.

import { isDeepStrictEqual } from "node:util";
import { HawserError } from "../../core/errors.js";
import { bestEffort, settled } from "../../core/settle.js";
import { checkSize } from "../../core/size-limits.js";
import { resolveDirectory } from "../../exec/inherit.js";
import type { LocalJob } from "../../exec/job.js";
import { checkedLimits } from "../../exec/limits.js";
import type { Env, Limits } from "../../exec/types.js";
import { realPath } from "../../sandbox/paths.js";
import { checkedPolicy, optionOf } from "../../sandbox/policy.js";
import { findProject } from "../../sandbox/repository.js";
import { ShellCore } from "../../shell/core.js";
import type { ShellOptions } from "../../shell/types.js";

/** These variables say where a client's secrets are, so they are part of what its sandbox means. */
const PLACES_OF_SECRETS = ["HOME", "HAWSER_CONFIG", "XDG_CONFIG_HOME", "CARGO_HOME"];

/** A named shell lasts as long as the host. */
const MAX_NAMED_SHELLS = 10_000;
const MAX_NAME_CHARACTERS = 4096;

export interface HostedShell {
  name: string | undefined;
  core: ShellCore;
  protection: Protection;
}

/** What a client has asked for, in a form in which two requests that mean the same are equal. */
interface Protection {
  sandbox: object | undefined;
  limits: Limits | undefined;
}

export class Shells {
  readonly #byName = new Map<string, HostedShell>();
  readonly #sandboxed = new Set<HostedShell>();
  readonly #onForget: (job: LocalJob) => void;

  constructor(onForget: (job: LocalJob) => void) {
    this.#onForget = onForget;
  }

  /** Returns the shell with this name, or creates one. `options` apply only to a new shell. `env` is the client's. */
  open(name: string | undefined, options: ShellOptions, env: Env): HostedShell {
    const protection = { sandbox: sandboxOf(options, env), limits: checkedLimits(options.limits) };
    const known = name === undefined ? undefined : this.#byName.get(name);
    if (known) insistOnSame(known, protection);
    else if (name !== undefined) this.#insistOnRoom(name);
    const shell = known ?? { name, protection, core: new ShellCore(options, this.#onForget, env) };
    if (name !== undefined) this.#byName.set(name, shell);
    if (shell.core.sandbox) this.#sandboxed.add(shell);
    return shell;
  }

  #insistOnRoom(name: string): void {
    checkSize("The shell's name", name.length, MAX_NAME_CHARACTERS, "characters");
    if (this.#byName.size < MAX_NAMED_SHELLS) return;
    const limit = `The host has ${MAX_NAMED_SHELLS} named shells, which is its limit.`;
    throw new HawserError("INVALID_OPTION", `${limit} Use one of them, or a shell with no name.`);
  }

  /**
   * Call this when a client can start no more commands, and its `run` calls have ended. It closes the sandbox of a shell
   * with no name. If jobs still run there, it resolves at once, and the sandbox closes after the last of them.
   */
  async leave(shell: HostedShell): Promise<void> {
    if (shell.name === undefined) await shell.core.nextBash.close();
    if (shell.name !== undefined || !this.#sandboxed.has(shell)) return;
    const running = shell.core.jobs.list().filter((job) => job.running);
    if (running.length === 0) return this.#closeSandbox(shell);
    // The leftovers of these jobs may become new jobs.
    const later = settled(...running.map(({ result }) => result)).then(() => this.leave(shell));
    void bestEffort("close the sandbox of a shell of the host", later, "CLEANUP_FAILED");
  }

  /** Stop the commands of all shells first. */
  async close(): Promise<void> {
    await settled(...[...this.#byName.values()].map(({ core }) => core.nextBash.close()));
    const closed = [...this.#sandboxed].map((shell) => this.#closeSandbox(shell));
    await bestEffort("close the sandbox of a shell of the host", closed, "CLEANUP_FAILED");
  }

  async #closeSandbox(shell: HostedShell): Promise<void> {
    await shell.core.sandbox?.close();
    this.#sandboxed.delete(shell);
  }
}

/** Whether `shell` has all of `own`'s protection. Input to a job of any other shell would be a way around that protection. */
export function isAsProtected(shell: HostedShell, { protection: own }: HostedShell): boolean {
  return (["sandbox", "limits"] as const).every(
    (option) => own[option] === undefined || isDeepStrictEqual(own[option], shell.protection[option]),
  );
}

function sandboxOf({ sandbox, cwd }: ShellOptions, env: Env): object | undefined {
  if (sandbox === undefined) return undefined;
  const policy = checkedPolicy(sandbox, resolveDirectory(cwd), env.HOME);
  const { filesystem, network, level = "full" } = optionOf(policy);
  const lists = Object.values({ ...filesystem, ...network }).map((list) => new Set(list as string[]));
  const project = policy.extends === "workspace" ? findProject(realPath(policy.cwd)) : undefined;
  return { project, level, lists, places: PLACES_OF_SECRETS.map((name) => env[name] || undefined) };
}

/** A client that asks for nothing gets the shell's protection, because the shell's state may come from confined scripts. */
function insistOnSame({ name, protection }: HostedShell, asked: Protection): void {
  for (const option of ["sandbox", "limits"] as const) {
    if (asked[option] === undefined || isDeepStrictEqual(asked[option], protection[option])) continue;
    const other = option === "limits" ? "other limits" : "another sandbox, or one for another project or home folder";
    const problem = `The shared shell ${JSON.stringify(name)} was made with ${protection[option] ? other : `no ${option}`}`;
    throw new HawserError("SANDBOX_UNAVAILABLE", `${problem}, and that cannot change. Give the shell another name.`);
  }
}
