import type { AgentAdapter } from "../adapter.js";
import { parseRules } from "./rules.js";

export const acp: AgentAdapter = {
  title: "An ACP agent",
  isAnyProgram: true,
  // The protocol has no limit on turns, and an agent need not report its cost.
  unsupportedOptions: ["maxTurns", "maxBudgetUsd"],
  worktreeFlags: ["--worktree"],
  args({ allowedTools, disallowedTools, args = [] }) {
    parseRules(allowedTools);
    parseRules(disallowedTools);
    return [...args];
  },
  open: async (context) => new (await import("./acp-dialogue.js")).AcpDialogue(context),
};
