// Reaching the same modules as "hawser" keeps them in one built file, so that importing it stays quick.
import "./index.js";

export { type AgentShell, type CommandOutput, createAgentShell, type ShellAction } from "../adapters/openai-agents.js";
export type { ToolOptions } from "../adapters/tool-shell.js";
