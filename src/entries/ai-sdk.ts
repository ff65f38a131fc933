// Reaching the same modules as "hawser" keeps them in one built file, so that importing it stays quick.
import "./index.js";

export { createShellTool, type ShellTool, type ShellToolOutput } from "../adapters/ai-sdk.js";
export type { ShellToolInput } from "../adapters/ai-sdk-schema.js";
export type { ToolOptions } from "../adapters/tool-shell.js";
