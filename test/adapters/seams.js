// Each adapter, called as its framework calls it, behind one signature. Plain JavaScript over the built package,
// so that an owner of its own can import it too.
import { once } from "node:events";
import { createShellTool } from "../../dist/lib/ai-sdk.js";
import { createSpawner } from "../../dist/lib/claude-agent-sdk.js";
import { createAgentShell } from "../../dist/lib/openai-agents.js";
import { createBashOperations } from "../../dist/lib/pi.js";

/**
 * `open(options)` gives `call(script, { timeoutMs, signal })`, `close` and, where there is one, the `shell`.
 * `call` resolves to the exit code, or to what the framework would be told, which `timedOut` and `aborted` name.
 */
export const SEAMS = {
  pi: {
    timedOut: "timeout:0.5",
    aborted: "aborted",
    open({ observer = () => {}, ...options }) {
      const tool = createBashOperations(options);
      const onData = (data) => observer(data.toString());
      const call = (script, { timeoutMs, signal } = {}) =>
        tool
          .exec(script, process.cwd(), {
            onData,
            signal,
            timeout: timeoutMs && timeoutMs / 1000,
            env: { ...process.env },
          })
          .then(
            ({ exitCode }) => exitCode,
            (error) => (/^(aborted|timeout:.*)$/.test(error?.message) ? error.message : Promise.reject(error)),
          );
      return { ...tool, call };
    },
  },
  "openai-agents": {
    timedOut: "timeout",
    aborted: 1,
    open({ observer, ...options }) {
      const tool = createAgentShell({ ...options, onOutput: observer });
      async function call(script, { timeoutMs, signal } = {}) {
        // The SDK has no signal for a call, so that takes a tool of its own.
        const own = signal && createAgentShell({ ...options, onOutput: observer, shell: tool.shell, signal });
        const [{ outcome }] = (await (own ?? tool).run({ commands: [script], timeoutMs })).output;
        return outcome.exitCode ?? outcome.type;
      }
      return { ...tool, call };
    },
  },
  "ai-sdk": {
    timedOut: "timeout",
    aborted: "AbortError",
    open({ observer, ...options }) {
      const tool = createShellTool({ ...options, onOutput: observer });
      const call = (command, { timeoutMs, signal } = {}) =>
        tool.execute({ command, timeoutSeconds: timeoutMs && timeoutMs / 1000 }, { abortSignal: signal }).then(
          ({ outcome }) => outcome.code ?? outcome.kind,
          (error) => (signal?.aborted && error === signal.reason ? error.name : Promise.reject(error)),
        );
      return { ...tool, call };
    },
  },
  "claude-agent-sdk": {
    timedOut: "SIGTERM",
    aborted: "SIGTERM",
    open({ observer, ...options }) {
      const children = [];
      async function call(script, { timeoutMs, signal } = {}) {
        const spawn = createSpawner({ ...options, timeoutMs, onStderr: observer });
        const child = spawn({ command: "bash", args: ["-c", `exec >&2\n${script}`], env: process.env, signal });
        children.push(child);
        const [code, name] = await once(child, "exit").catch(() => child.result);
        return code ?? name;
      }
      const close = () => Promise.allSettled(children.map((child) => child.kill("SIGKILL") && child.result));
      return { call, close };
    },
  },
};
