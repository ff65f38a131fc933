// What makes a sandbox's rules hold: the keeper on Linux, and sandbox-runtime on macOS.
import type { TreeSandbox } from "../process/backend.js";
import type { Policy } from "./policy.js";
import type { Places } from "./rules.js";
import type { Denial, Wrap } from "./types.js";

export interface Enforcer {
  /** Whether `apply` must be called, even if nothing has changed. */
  readonly needsApplying: boolean;
  /** What a command got when the rules were last applied. It is missing if no bash can wait in this enforcer's sandbox. */
  readonly lastApplied?: LastApplied | undefined;
  /** Makes the rules hold for later commands. `rootIds` changes when a writable folder has been replaced. */
  apply(policy: Policy, places: Places, rootIds: string): Promise<void>;
  /** `policy` returns the policy as it stands, because a person can allow a host while the command runs. */
  enter(policy: () => Policy): SandboxEntry;
  close(): Promise<void>;
}

export interface LastApplied {
  /** The proxy serves no client with this request's number. */
  request: TreeSandbox;
  variables: ReadonlyMap<string, string>;
}

/** What one command needs to run in a sandbox. It has either a request for the keeper or a wrapper. */
export interface SandboxEntry {
  request?: TreeSandbox;
  wrap?: Wrap;
  variables: ReadonlyMap<string, string>;
  /** The connections that the proxy has refused. It is missing if the enforcer cannot list refusals. */
  denials?: Denial[];
  leave(): void;
}
