// The tools that end an attempt.
import * as z from "zod";
import { stopAttempt } from "../../agents/attempts/control/stop.js";
import { discardAttempt } from "../../agents/attempts/discard.js";
import { TIMED_OUT } from "../../core/async.js";
import { messagesOf } from "../phrases.js";
import type { ToolDefinition } from "../tool.js";
import type { Crew } from "./crew.js";
import { AgentReply, headline } from "./report.js";

export const ById = z.strictObject({ id: z.string().min(1) });
export type ByIdTool = ToolDefinition<typeof ById, typeof AgentReply>;

const ANNOTATIONS = { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false };

export function agentStopTool(crew: Crew): ByIdTool {
  return {
    name: "agent_stop",
    title: "Stop an agent",
    description: "Stop an agent. Its work is kept.",
    inputSchema: ById,
    outputSchema: AgentReply,
    annotations: ANNOTATIONS,
    async execute(input, call) {
      const { id } = (await crew.find(input.id)).record;
      const attempt = await crew.slowly(`stop ${id}`, call, (signal) => stopAttempt(id, { signal }));
      if (attempt === TIMED_OUT) return { id, note: `${id} is still stopping. Call agent_stop again.` };
      crew.untold.delete(id);
      return { id, note: attempt.stopped ? `Stopped ${id}.` : `It had already ended. ${headline(attempt)}.` };
    },
  };
}

export function agentDiscardTool(crew: Crew): ByIdTool {
  return {
    name: "agent_discard",
    title: "Discard an attempt",
    description: "Remove the worktree of an agent that has ended. Its work is first saved to a git ref.",
    inputSchema: ById,
    outputSchema: AgentReply,
    annotations: ANNOTATIONS,
    async execute(input, call) {
      const { id } = (await crew.find(input.id)).record;
      const attempt = await crew.slowly(`discard ${id}`, call, () => discardAttempt(id));
      if (attempt === TIMED_OUT) return { id, note: `${id} is still being discarded. Call agent_discard again.` };
      crew.untold.delete(id);
      const saved = attempt.savedRef ? `Its work is saved as ${attempt.savedRef}.` : "It had nothing to save.";
      return { id, note: [`Discarded ${id}.`, saved, ...messagesOf(attempt.warnings)].join(" ") };
    },
  };
}
