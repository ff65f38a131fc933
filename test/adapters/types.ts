// Compiled by examples.test.ts, and never run.
import type { Options, SpawnedProcess } from "@anthropic-ai/claude-agent-sdk";
import type { BashOperations } from "@mariozechner/pi-coding-agent";
import type { Shell } from "@openai/agents-core";
import type { InferToolInput, Tool, ToolSet } from "ai";
import { createShell } from "hawser";
import { createShellTool, type ShellToolInput, type ShellToolOutput } from "hawser/ai-sdk";
import { createSpawner } from "hawser/claude-agent-sdk";
import { createAgentShell } from "hawser/openai-agents";
import { createBashOperations } from "hawser/pi";

const shell = createShell();
createBashOperations({ shell }) satisfies BashOperations;
createAgentShell({ shell }) satisfies Shell;
createShellTool({ shell }) satisfies Tool<ShellToolInput, ShellToolOutput>;
({ shell: createShellTool() }) satisfies ToolSet;
({ spawnClaudeCodeProcess: createSpawner() }) satisfies Options;

// A framework's type that had failed to resolve would accept anything.
// @ts-expect-error
createAgentShell() satisfies BashOperations;
// @ts-expect-error
createBashOperations() satisfies Shell;
// @ts-expect-error
({ command: 1 }) satisfies InferToolInput<ReturnType<typeof createShellTool>>;
// @ts-expect-error
createSpawner() satisfies SpawnedProcess;
