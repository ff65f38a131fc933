import { findProgram } from "../process/portable/find-program.js";
import type { AgentPlan } from "./plan.js";

/** Throws what the agent's start would throw if its CLI is missing or cannot be run, for a caller that will not wait. */
export function insistOnProgram({ program, env }: Pick<AgentPlan, "program" | "env">): void {
  const searchPath = { ...process.env, ...env }.PATH ?? "";
  // A relative folder on PATH starts in the worktree, which does not exist yet.
  const isKnown = program.includes("/") || searchPath.split(":").every((folder) => folder.startsWith("/"));
  if (isKnown) findProgram({ argv: [program], cwd: "/", searchPath });
}
