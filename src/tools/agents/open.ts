// Opens the group `agents`. It is loaded only for a kit that serves that group.
import { findOrigin } from "../../agents/attempts/new-record.js";
import { failureAs, HawserError } from "../../core/errors.js";
import type { Scope } from "../../core/scope.js";
import type { ToolSettings } from "../session.js";
import type { ToolDefinition } from "../tool.js";
import { Crew } from "./crew.js";
import { inheritedDepth } from "./depth.js";
import { agentDiscardTool, agentStopTool } from "./finish.js";
import { agentLandTool } from "./land.js";
import { agentCompareTool, agentReadTool, agentWaitTool } from "./look.js";
import { AgentPolicy } from "./policy.js";
import { agentContinueTool, agentStartTool } from "./start.js";

/** `isShellConfined` says whether a trial command met a sandbox. */
export async function openAgentTools(
  settings: ToolSettings,
  isShellConfined: boolean,
  scope: Scope,
): Promise<ToolDefinition[]> {
  if (settings.hasUnknownBounds || (isShellConfined && !settings.agents?.sandbox)) {
    const remedy =
      settings.setBy === "flag"
        ? "Give this server the shared shell's --sandbox flags."
        : "Give createTools sandbox instead of shell or wrap.";
    throw new HawserError("SANDBOX_UNAVAILABLE", `Agents cannot be held to bounds that only the shell has. ${remedy}`);
  }
  const policy = new AgentPolicy(settings, await inheritedDepth());
  // The repository is found now, because a command may later put another in its place.
  const { repo, gitDir } = await findOrigin({ repo: settings.cwd }).catch((error: unknown) => {
    throw failureAs(error, "INVALID_OPTION", `The agent tools need a git repository with a commit, in ${settings.cwd}`);
  });
  const crew = new Crew(policy, repo, gitDir);
  scope.defer(() => crew[Symbol.asyncDispose]());
  return [
    agentStartTool(crew),
    agentWaitTool(crew),
    agentReadTool(crew),
    agentCompareTool(crew),
    agentContinueTool(crew),
    agentStopTool(crew),
    agentLandTool(crew, settings),
    agentDiscardTool(crew),
  ];
}
