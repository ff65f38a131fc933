// Reaching the same modules as "hawser" keeps them in one built file, so that importing it stays quick.
import "./index.js";

export { createSpawner, type SpawnerOptions, type SpawnRequest } from "../adapters/claude-agent-sdk.js";
export type { ClaudeProcess } from "../adapters/claude-process.js";
