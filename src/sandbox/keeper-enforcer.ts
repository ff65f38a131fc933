// Enforces a sandbox on Linux, with the keeper, a holder of namespaces, and hawser's own proxy.
import type { Backend, TreeSandbox } from "../process/backend.js";
import type { Enforcer, LastApplied, SandboxEntry } from "./enforcer.js";
import { proxyVariables, sandboxVariables } from "./environment.js";
import { type Holder, startHolder } from "./holder.js";
import { directEndpoints } from "./hosts.js";
import { type Policy, sandboxUnavailable } from "./policy.js";
import { SandboxProxy } from "./proxy.js";
import { entriesOf } from "./repository.js";
import type { Places } from "./rules.js";
import { accessTo, encodeRule, type PathRule, rulesFor, withoutMounts } from "./rules.js";
import type { SandboxFiles } from "./temp.js";
import type { Denial } from "./types.js";

/** Landlock can refuse `truncate` from this version on. */
const LANDLOCK_WITHOUT_MOUNTS = 3;
const MAX_PROXY_DENIALS = 100;

/** The rules as they now stand, with the holder that has applied them. */
interface Applied {
  key: string;
  holder: Holder;
  request: Omit<TreeSandbox, "proxyClient">;
  variables: ReadonlyMap<string, string>;
}

export class KeeperEnforcer implements Enforcer {
  readonly #backend: Backend;
  readonly #files: SandboxFiles;
  readonly #proxy: SandboxProxy;
  #applied: Applied | undefined;

  static async start(files: SandboxFiles, env: NodeJS.ProcessEnv, backend: Backend): Promise<Enforcer> {
    if (backend.strength !== "keeper")
      throw sandboxUnavailable(
        "its sandbox needs the keeper back end",
        "Run `hawser doctor` to see why that is missing.",
      );
    return new KeeperEnforcer(files, backend, await SandboxProxy.start(env));
  }

  private constructor(files: SandboxFiles, backend: Backend, proxy: SandboxProxy) {
    this.#files = files;
    this.#backend = backend;
    this.#proxy = proxy;
  }

  get needsApplying(): boolean {
    return this.#applied?.holder.hasEnded ?? true;
  }

  get lastApplied(): LastApplied | undefined {
    if (!this.#applied || this.needsApplying) return undefined;
    return { request: { ...this.#applied.request, proxyClient: 0 }, variables: this.#applied.variables };
  }

  /** Commands that run already keep the namespaces that they have. */
  async apply(policy: Policy, places: Places, rootIds: string): Promise<void> {
    const hasMounts = policy.level !== "no-namespaces";
    const rules = this.#rulesFor(policy, places, hasMounts);
    const endpoints = [...directEndpoints(policy), ...policy.allowUnixSockets.map((path) => `+${path}`)];
    const key = [rootIds, ...rules.map(encodeRule)].join("\0");
    const earlier = this.#applied;
    const holder =
      earlier && (!hasMounts || (earlier.key === key && !earlier.holder.hasEnded))
        ? earlier.holder
        : await startHolder(
            this.#backend,
            rules,
            hasMounts ? await this.#files.newOverlayFolder() : undefined,
            earlier?.holder,
          );
    const used = rules.filter(({ kind, path }) => kind !== "overlaid" || !holder.unused.has(path));
    const isWritable = (path: string) =>
      accessTo(used, path) === "write" || used.some((rule) => rule.kind === "overlaid" && rule.path === path);
    const keptCaches = Object.entries(places.caches).flatMap(([name, path]) => (isWritable(path) ? name : []));
    const { temp, shortTemp, registry } = this.#files;
    const visibleTemp = accessTo(used, shortTemp) === "none" ? temp : shortTemp;
    this.#applied = {
      key,
      holder: hasMounts ? holder : { ...holder, hasEnded: false },
      request: {
        rules: used.map(encodeRule),
        endpoints,
        registry,
        holder: hasMounts ? holder.process : undefined,
        proxyPort: this.#proxy.port,
      },
      variables: new Map([
        ...sandboxVariables(visibleTemp, keptCaches),
        ...proxyVariables(this.#proxy.port, policy.allowedDomains.length > 0),
      ]),
    };
    if (holder !== earlier?.holder) await earlier?.holder.stop();
    insistOnSupport(policy, holder);
  }

  enter(policy: () => Policy): SandboxEntry {
    const { request, variables } = this.#applied as Applied;
    const denials: Denial[] = [];
    const { number, leave } = this.#proxy.admit({
      rules: policy,
      onRefusal(target) {
        if (denials.length < MAX_PROXY_DENIALS && !denials.some((denial) => denial.target === target))
          denials.push({ kind: "connect", target });
      },
    });
    return { request: { ...request, proxyClient: number }, variables, denials, leave };
  }

  async close(): Promise<void> {
    this.#proxy.close();
    await this.#applied?.holder.stop();
  }

  #rulesFor(policy: Policy, places: Places, hasMounts: boolean): PathRule[] {
    const overlaid = hasMounts && policy.extends === "workspace" ? Object.values(places.caches) : [];
    const rules = rulesFor(places, this.#files.temp, overlaid);
    if (hasMounts) return rules;
    const listed = new Map<string, string[]>();
    return withoutMounts(rules, places.forbidden, (folder) => {
      const paths =
        listed.get(folder) ?? entriesOf(folder, Infinity).map(({ name }) => `${folder === "/" ? "" : folder}/${name}`);
      listed.set(folder, paths);
      return paths;
    });
  }
}

function insistOnSupport(policy: Policy, { landlockVersion, sockets }: Holder): void {
  if (policy.level === "no-namespaces" && landlockVersion < LANDLOCK_WITHOUT_MOUNTS) {
    const remedy = "The level no-namespaces needs Linux 6.2 or later. Use the full sandbox.";
    throw sandboxUnavailable("this kernel's Landlock cannot keep it from emptying a file outside", remedy);
  }
  if (
    !sockets &&
    (policy.level !== "no-namespaces" || policy.allowedDomains.length + policy.allowUnixSockets.length > 0)
  ) {
    const remedy = "In Docker, add --cap-add SYS_PTRACE. Elsewhere, load the kernel's module tcp_diag.";
    throw sandboxUnavailable("this system does not let hawser check its network connections", remedy);
  }
}
