import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";
import { assertIsolated } from "./isolation.js";
import { startModel } from "./model.js";

const KEY = "dummy-key";
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const MCP_SERVER = here("mcp-server.js");

/** How each CLI is pointed at the model, and what the model must say to use its tools. */
export const CLIS = {
  claude: {
    // The package's install script would only link this file into place.
    bin: here(`node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    configure: (_home, url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_MAX_RETRIES: "1",
    }),
    addMcpServer(home) {
      const mcpServers = { probe: { command: "node", args: [MCP_SERVER] } };
      writeFileSync(`${home}/.claude.json`, JSON.stringify({ mcpServers }));
    },
    shell: (command) => ({ tool: "Bash", input: { command } }),
    write: (file_path, line) => ({ tool: "Write", input: { file_path, content: `${line}\n` } }),
    callMcp: { tool: "mcp__probe__ping", input: {} },
  },
  codex: {
    bin: here("node_modules/@openai/codex/bin/codex.js"),
    configure(home, url) {
      mkdirSync(`${home}/.codex`);
      // With analytics on and no network, Codex stays for 5 s after its result.
      const config = `model_provider = "scripted"
        analytics.enabled = false
        features.plugins = false
        [model_providers.scripted]
        name = "scripted"
        base_url = "${url}/v1"
        env_key = "CODEX_API_KEY"
        request_max_retries = 0
        stream_max_retries = 1\n`;
      writeFileSync(`${home}/.codex/config.toml`, config);
      return { CODEX_API_KEY: KEY };
    },
    addMcpServer(home) {
      const config = `[mcp_servers.probe]\ncommand = "node"\nargs = ${JSON.stringify([MCP_SERVER])}\nrequired = true\n`;
      appendFileSync(`${home}/.codex/config.toml`, config);
    },
    shell: (cmd) => ({ tool: "exec_command", input: { cmd } }),
    write: (path, line) =>
      CLIS.codex.shell(`apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch\nEOF`),
    callMcp: { tool: "ping", namespace: "mcp__probe", input: {} },
  },
};

/** A new home, repository and model for one check. No CLI is started but with these `options`. */
export async function prepare(name, ...script) {
  assertIsolated();
  const root = mkdtempSync(`${tmpdir()}/check-`);
  const [home, repo, tmp] = ["home", "repo", "tmp"].map((folder) => `${root}/${folder}`);
  for (const folder of [home, repo, tmp]) mkdirSync(folder);
  process.env.HAWSER_HOME = `${home}/.local/state/hawser`;
  const git = (...args) => execFileSync("git", args, { cwd: repo, encoding: "utf8" }).trim();
  git("init", "--quiet", "--initial-branch=main");
  git("config", "user.name", "Check");
  git("config", "user.email", "check@example.invalid");
  git("commit", "--quiet", "--allow-empty", "--message=Start");

  const model = await startModel();
  model.script.push(...script);
  const events = [];
  // Codex's sandbox may write anywhere in TMPDIR, so the repository and the worktrees are outside it.
  const env = { HOME: home, TMPDIR: tmp, ...CLIS[name].configure(home, model.url) };
  const onEvent = (event) => void events.push(event);
  const options = { with: name, bin: CLIS[name].bin, env, prompt: "Go", timeoutMs: 60_000, onEvent };
  return { options, home, repo, git, model, events };
}
