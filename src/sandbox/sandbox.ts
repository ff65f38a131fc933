// One sandbox: the policy, the files and the enforcer that its commands share. Import this file only with `import()`.
import { HawserError, messageOf } from "../core/errors.js";
import { Scope, throwFailures } from "../core/scope.js";
import { forThisSystem } from "../platform/system.js";
import type { Backend } from "../process/backend.js";
import type { Enforcer, LastApplied, SandboxEntry } from "./enforcer.js";
import { KeeperEnforcer } from "./keeper-enforcer.js";
import { narrowed } from "./narrow.js";
import { findPlaces, findRoots, type Roots, watchPlaces } from "./places.js";
import { type Policy, sandboxUnavailable } from "./policy.js";
import { type PathRule, rulesFor } from "./rules.js";
import { RuntimeEnforcer } from "./runtime-enforcer.js";
import { makeSandboxFiles, type SandboxFiles } from "./temp.js";

export { withVariables } from "./environment.js";

export class Sandbox {
  readonly #env: NodeJS.ProcessEnv;
  readonly #files: SandboxFiles;
  readonly #enforcer: Enforcer;
  readonly #scope: Scope;
  #roots: Roots;
  #watch: ReturnType<typeof watchPlaces>;
  #seen = "";
  #applying: Promise<unknown> | undefined;

  /** `env` is that of the owner. With `outer`, the policy may only narrow that sandbox's. */
  static async open(policy: Policy, env: NodeJS.ProcessEnv, backend: Backend, outer?: Sandbox): Promise<Sandbox> {
    const roots = outer ? outer.#narrow(policy) : findRoots(policy);
    const scope = new Scope();
    try {
      const files = await makeSandboxFiles(backend);
      scope.defer(() => files[Symbol.asyncDispose]());
      const enforcer = await forThisSystem({ linux: KeeperEnforcer.start, posix: RuntimeEnforcer.start })(
        files,
        env,
        backend,
      );
      scope.defer(() => enforcer.close());
      return new Sandbox(roots, env, files, enforcer, scope);
    } catch (cause) {
      await scope.release();
      if (cause instanceof HawserError && cause.code === "SANDBOX_UNAVAILABLE") throw cause;
      const problem = `its sandbox could not make its temp folder or start its proxy: ${messageOf(cause)}`;
      throw sandboxUnavailable(problem, "hawser needs a writable state folder, and a socket on loopback.", cause);
    }
  }

  private constructor(roots: Roots, env: NodeJS.ProcessEnv, files: SandboxFiles, enforcer: Enforcer, scope: Scope) {
    this.#roots = roots;
    this.#watch = watchPlaces(roots, env);
    this.#env = env;
    this.#files = files;
    this.#enforcer = enforcer;
    this.#scope = scope;
    scope.defer(async () => void (await this.#applying?.catch(() => undefined)));
  }

  /** The policy, with no link in the paths that it allows, and the project that "workspace" stands for. */
  get roots(): Pick<Roots, "policy" | "project"> {
    return this.#roots;
  }

  /** It looks at no file, so that only a call ever resolves the rules. */
  get lastApplied(): LastApplied | undefined {
    return this.#seen === "" || this.#applying ? undefined : this.#enforcer.lastApplied;
  }

  /** The rules of the policy, for code that acts for a command without running in the sandbox. */
  rules(): PathRule[] {
    return rulesFor(findPlaces(this.#roots, this.#env, this.#files.temp), this.#files.temp, []);
  }

  /** Adds what a person has allowed. A path must have no link in it, and counts from the next command on. A host counts at once. */
  widen(more: Policy): void {
    const { policy, writable, repositories, settings, project } = this.#roots;
    const added = findRoots({ ...more, extends: "read-only" }, project, writable);
    // A command may have put a link on the way since the person saw the path.
    const moved = (["allowWrite", "allowRead", "allowUnixSockets"] as const).flatMap((name) =>
      more[name].filter((path) => !added.policy[name].includes(path)),
    );
    if (moved.length > 0)
      throw new HawserError("INVALID_OPTION", `${moved[0]} now leads to another path, so the sandbox is unchanged.`);
    const both = <Name extends "allowWrite" | "allowRead" | "allowUnixSockets" | "allowedDomains">(name: Name) =>
      [...policy[name], ...added.policy[name]] as Policy[Name];
    const lists = {
      allowWrite: both("allowWrite"),
      allowRead: both("allowRead"),
      allowUnixSockets: both("allowUnixSockets"),
      allowedDomains: both("allowedDomains"),
    };
    this.#roots = {
      project,
      policy: { ...policy, ...lists },
      writable: [...writable, ...added.writable],
      repositories: [...repositories, ...added.repositories],
      settings: [...settings, ...added.settings],
    };
    this.#watch = watchPlaces(this.#roots, this.#env);
    this.#seen = "";
  }

  async enter(): Promise<SandboxEntry> {
    while (this.#applying) await this.#applying.catch(() => undefined);
    const { roots, files } = this.#watch();
    if (this.#enforcer.needsApplying || this.#seen !== `${roots} ${files}`) {
      this.#seen = `${roots} ${files}`;
      try {
        this.#applying = this.#enforcer.apply(
          this.#roots.policy,
          findPlaces(this.#roots, this.#env, this.#files.temp),
          roots,
        );
        await this.#applying;
      } catch (error) {
        this.#seen = "";
        throw error;
      } finally {
        this.#applying = undefined;
      }
    }
    return this.#enforcer.enter(() => this.#roots.policy);
  }

  async close(): Promise<void> {
    throwFailures(await this.#scope.release());
  }

  #narrow(policy: Policy): Roots {
    return narrowed(findRoots(policy, this.#roots.project), this.#roots, this.rules());
  }
}
