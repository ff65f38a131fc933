// Enforces a sandbox on macOS, through Anthropic's sandbox-runtime. That library keeps one policy and one proxy in its
// module, and handles SIGINT and SIGTERM. So each sandbox loads it in a thread of its own, where neither reaches the owner.
import { once } from "node:events";
import { pathToFileURL } from "node:url";
import { MessageChannel, Worker } from "node:worker_threads";
import { TIMED_OUT, within } from "../core/async.js";
import { debug } from "../core/debug.js";
import { quoted } from "../process/wrapper.js";
import { findPeer } from "../programs/package.js";
import type { Enforcer, SandboxEntry } from "./enforcer.js";
import { sandboxVariables } from "./environment.js";
import { type Policy, sandboxUnavailable } from "./policy.js";
import type { Places } from "./rules.js";
import { accessTo, rulesFor } from "./rules.js";
import { runtimeSettings } from "./runtime-settings.js";
import type { SandboxFiles } from "./temp.js";

const PACKAGE = "@anthropic-ai/sandbox-runtime";
const ANSWER_LIMIT_MS = 20_000;

/** The library lets every command write a few folders of Claude Code's and npm's, which this closes again. */
const THREAD = `import("node:worker_threads").then(({ parentPort, workerData }) => {
  const methods = {
    async apply({ SandboxManager, SandboxRuntimeConfigSchema, getDefaultWritePaths }, settings) {
      settings.filesystem.denyWrite.push(...getDefaultWritePaths().filter((path) => !path.startsWith("/dev/")));
      const { data, error } = SandboxRuntimeConfigSchema.safeParse(settings);
      if (error) throw new Error(error.issues[0].path.slice(0, 2).join(".") + ": " + error.issues[0].message);
      await SandboxManager.initialize(data);
      SandboxManager.updateConfig(data);
    },
    wrap: ({ SandboxManager }, script) => SandboxManager.wrapWithSandbox(script, "/bin/bash"),
    close: ({ SandboxManager }) => SandboxManager.reset(),
  };
  parentPort.on("message", ({ method, argument, port }) =>
    import(workerData)
      .then((library) => methods[method](library, argument))
      .then((value) => port.postMessage({ value }), (error) => port.postMessage({ problem: String(error?.message) })));
});`;

export class RuntimeEnforcer implements Enforcer {
  readonly #files: SandboxFiles;
  readonly #thread: Worker;
  #variables: ReadonlyMap<string, string> | undefined;

  static async start(files: SandboxFiles, env: NodeJS.ProcessEnv): Promise<Enforcer> {
    try {
      return new RuntimeEnforcer(files, env, pathToFileURL(findPeer(PACKAGE)).href);
    } catch (cause) {
      throw sandboxUnavailable(`on this system, its sandbox needs ${PACKAGE}`, `Run: npm install ${PACKAGE}`, cause);
    }
  }

  private constructor(files: SandboxFiles, env: NodeJS.ProcessEnv, library: string) {
    this.#files = files;
    const options = { eval: true, execArgv: [], workerData: library, env: { ...env, CLAUDE_CODE_TMPDIR: files.temp } };
    this.#thread = new Worker(THREAD, options).on("error", (error) => debug("sandbox-runtime failed", { error }));
    this.#thread.unref();
  }

  get needsApplying(): boolean {
    return this.#variables === undefined;
  }

  async apply(policy: Policy, places: Places): Promise<void> {
    const rules = rulesFor(places, this.#files.temp, []);
    await this.#call("apply", runtimeSettings(policy, rules));
    const keptCaches = Object.entries(places.caches).filter(([, path]) => accessTo(rules, path) === "write");
    this.#variables = sandboxVariables(
      this.#files.temp,
      keptCaches.map(([name]) => name),
    );
  }

  enter(): SandboxEntry {
    const wrap = async (argv: readonly string[]) => {
      const script = await this.#call("wrap", `exec ${argv.map(quoted).join(" ")}`);
      // This bash runs outside the sandbox. With -p it reads no BASH_ENV, and PATH must not choose its `env` either.
      return ["/bin/bash", "--norc", "-pc", `hash -p /usr/bin/env env; exec ${script}`];
    };
    return { wrap, variables: this.#variables ?? new Map(), leave() {} };
  }

  async close(): Promise<void> {
    await this.#call("close").catch((error: unknown) => debug("sandbox-runtime did not close", { error }));
    await this.#thread.terminate();
  }

  async #call(method: "apply" | "wrap" | "close", argument?: unknown): Promise<string | undefined> {
    const { port1: answers, port2: port } = new MessageChannel();
    this.#thread.postMessage({ method, argument, port }, [port]);
    const answer = await within(ANSWER_LIMIT_MS, once(answers, "message")).finally(() => answers.close());
    const { value, problem }: { value?: string; problem?: string } =
      answer === TIMED_OUT ? { problem: `it did not answer within ${ANSWER_LIMIT_MS} ms` } : answer[0];
    if (problem === undefined) return value;
    throw sandboxUnavailable(`sandbox-runtime failed: ${problem}`, "Change the policy, or upgrade that package.");
  }
}
