// The tools that set an agent to work.
import * as z from "zod";
import type { AttemptOptions } from "../../agents/attempts/types.js";
import type { ToolDefinition } from "../tool.js";
import type { Crew } from "./crew.js";
import { AgentReply } from "./report.js";

const Start = z.strictObject({
  prompt: z.string().min(1).describe("The whole task. The agent does not see this conversation."),
  agent: z.string().optional(),
  check: z.string().optional().describe("A bash script to run afterwards, such as npm test."),
});
const Continue = z.strictObject({ id: z.string().min(1), prompt: z.string().min(1) });
const ANNOTATIONS = { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true };

export function agentStartTool(crew: Crew): ToolDefinition<z.ZodObject, typeof AgentReply> {
  const { agents, modelChecks } = crew.policy;
  const [first] = agents.values();
  const names = [...agents.keys()];
  const withAgents = Start.extend({ agent: z.enum(names).optional().describe(`Default: ${names[0]}.`) });
  // The operator's check is not for the model to replace.
  const takesCheck = modelChecks && first?.check === undefined;
  return {
    name: "agent_start",
    title: "Start an agent",
    description:
      "Start a coding agent in its own git worktree, from HEAD without uncommitted edits, and return its id at once. " +
      "Several can run at a time. Their work reaches the project only through agent_land.",
    inputSchema: takesCheck ? withAgents : withAgents.omit({ check: true }),
    outputSchema: AgentReply,
    annotations: ANNOTATIONS,
    async execute(input, { signal }) {
      const { prompt, agent, check } = input as z.infer<typeof Start>;
      const options = (agent === undefined ? first : agents.get(agent)) as AttemptOptions;
      const id = await crew.start({ ...options, prompt, check: check || options.check }, signal);
      return { id, note: `Started ${id}. Use agent_wait for its result.` };
    },
  };
}

export function agentContinueTool(crew: Crew): ToolDefinition<typeof Continue, typeof AgentReply> {
  return {
    name: "agent_continue",
    title: "Continue an agent",
    description: "Give an agent that has ended a further prompt, in the same worktree and conversation.",
    inputSchema: Continue,
    outputSchema: AgentReply,
    annotations: ANNOTATIONS,
    async execute({ id: given, prompt }, { signal }) {
      const { record } = await crew.find(given);
      const id = await crew.start({ ...crew.policy.optionsToContinue(record), prompt }, signal, record.id);
      return { id, note: `Continued ${id}. Use agent_wait for its result.` };
    },
  };
}
