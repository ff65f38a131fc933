import type { AgentPlan } from "../plan.js";

/**
 * Starts another process to run these attempts, and resolves to its owner id. It is called once the attempts have been
 * checked, and just before they are recorded, so that the record names the right owner from the start.
 */
export type Heir = (attempts: { id: string; plan: AgentPlan }[]) => Promise<string>;
