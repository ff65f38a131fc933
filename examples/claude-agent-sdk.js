// The Claude Agent SDK, with hawser owning Claude Code's process. Run it with `node examples/claude-agent-sdk.js`.
import { fileURLToPath } from "node:url";
import { query } from "@anthropic-ai/claude-agent-sdk";
import { createSpawner } from "hawser/claude-agent-sdk";

const messages = query({
  prompt: "Start the server.",
  options: {
    spawnClaudeCodeProcess: createSpawner({ onStderr: (text) => process.stdout.write(`stderr: ${text}`) }),
    // A small program stands in for Claude Code, so this needs no key. Leave these two out to run the real one.
    pathToClaudeCodeExecutable: fileURLToPath(new URL("claude-stand-in.js", import.meta.url)),
    env: { PATH: process.env.PATH },
  },
});

// When the session ends, so does the daemon that it started.
for await (const message of messages) {
  if (message.type === "result" && message.subtype === "success") console.log(message.result);
}
