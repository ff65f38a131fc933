// A sandbox that is set up at its first command. A shell holds one for its life, and any other command for its own.
import { isDeepStrictEqual } from "node:util";
import { lazyImport } from "../core/load.js";
import type { Backend, TreeRequest } from "../process/backend.js";
import type { SandboxEntry } from "./enforcer.js";
import type { Policy } from "./policy.js";
import type { Sandbox } from "./sandbox.js";

type Module = typeof import("./sandbox.js");

const loadSandbox = lazyImport(() => import("./sandbox.js"), "the code for the sandbox", "SANDBOX_UNAVAILABLE");
let loaded: Module | undefined;

/** One command's stay in a sandbox. */
export interface Stay extends Omit<SandboxEntry, "leave">, Pick<Sandbox, "roots"> {
  /** The command's environment, with the sandbox's variables. */
  env: string[];
  /** Call it once the command's tree has ended. A second call does nothing. */
  leave(): Promise<void>;
}

export class SandboxHandle {
  readonly policy: Policy;
  /** The environment of the owner, or of a host's client. No script has had a say in it. */
  readonly env: NodeJS.ProcessEnv;
  readonly #outer: SandboxHandle | undefined;
  /** Whether the sandbox serves one command, and closes when that leaves. */
  readonly #isSingleUse: boolean;
  #opening: Promise<Sandbox> | undefined;
  #entered: Sandbox | undefined;

  constructor(policy: Policy, env: NodeJS.ProcessEnv, isSingleUse: boolean, outer?: SandboxHandle) {
    this.policy = policy;
    this.env = env;
    this.#isSingleUse = isSingleUse;
    this.#outer = outer;
  }

  /** The sandbox of a shell's command that has a policy of its own. */
  narrowedTo(policy: Policy): SandboxHandle {
    const { cwd, level } = this.policy;
    const isSame = isDeepStrictEqual({ ...policy, cwd, level: policy.level ?? level }, this.policy);
    return isSame ? this : new SandboxHandle(policy, this.env, true, this);
  }

  /** After a failure, the next call tries again. */
  open(backend: Backend): Promise<Sandbox> {
    this.#opening ??= this.#open(backend).catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** `ownersEnv` is what `env` was made from. The clients of a shared shell each have their own. */
  async enter(backend: Backend, env: readonly string[], ownersEnv: NodeJS.ProcessEnv): Promise<Stay> {
    const closeIfSingleUse = async () => (this.#isSingleUse ? this.close() : undefined);
    const sandbox = await this.open(backend);
    const entry = await sandbox.enter().catch(async (error: unknown) => {
      await closeIfSingleUse();
      throw error;
    });
    this.#entered = sandbox;
    return {
      ...entry,
      roots: sandbox.roots,
      env: (loaded as Module).withVariables(env, entry.variables, ownersEnv),
      leave() {
        entry.leave();
        return closeIfSingleUse();
      },
    };
  }

  /** Puts `model` in the sandbox as the last command found it, for a bash that starts ahead of its script. */
  expectedRequest(model: TreeRequest, ownersEnv: NodeJS.ProcessEnv): TreeRequest | undefined {
    const applied = this.#entered?.lastApplied;
    if (!applied) return undefined;
    const env = (loaded as Module).withVariables(model.env, applied.variables, ownersEnv);
    return { ...model, env, sandbox: applied.request };
  }

  /** Removes the temp folder, and stops the holder and the proxy. Stop the sandbox's commands first. */
  async close(): Promise<void> {
    await (await this.#opening?.catch(() => undefined))?.close();
  }

  async #open(backend: Backend): Promise<Sandbox> {
    loaded ??= await loadSandbox();
    return loaded.Sandbox.open(this.policy, this.env, backend, await this.#outer?.open(backend));
  }
}
