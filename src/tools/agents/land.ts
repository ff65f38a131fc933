// A landing writes to the user's checkout from outside any sandbox, so it must itself keep to what a command could do.
import { join } from "node:path";
import * as z from "zod";
import type { AttemptRecord } from "../../agents/attempts/record.js";
import { landGuarded } from "../../agents/land/land.js";
import type { LandGuard } from "../../agents/land/plan.js";
import type { LandResult } from "../../agents/land/types.js";
import { TIMED_OUT } from "../../core/async.js";
import { HawserError, hasCode } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { escapeControls } from "../../output/clean.js";
import { isWithin, realPath } from "../../sandbox/paths.js";
import { findRoots, rulesWithoutTemp } from "../../sandbox/places.js";
import { checkedPolicy } from "../../sandbox/policy.js";
import { accessTo } from "../../sandbox/rules.js";
import { firstPaths } from "../checkpoints/changes.js";
import { messagesOf } from "../phrases.js";
import type { ToolSettings } from "../session.js";
import type { ToolDefinition } from "../tool.js";
import type { Crew } from "./crew.js";
import { refusal } from "./policy.js";
import { AgentReply } from "./report.js";

const Input = z.strictObject({
  id: z.string().min(1),
  resolve: z.boolean().optional().describe("Have the agent resolve a conflict."),
});

export function agentLandTool(crew: Crew, settings: ToolSettings): ToolDefinition<typeof Input, typeof AgentReply> {
  return {
    name: "agent_land",
    title: "Land an attempt",
    description:
      "Commit an ended agent's work to the user's branch, if its check passes on the merged files. " +
      "A conflict changes nothing.",
    inputSchema: Input,
    outputSchema: AgentReply,
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
    async execute(input, call) {
      const { record } = await crew.find(input.id);
      const { id } = record;
      crew.policy.insistOnOwnRules(record, "landed");
      const begin = (signal: AbortSignal) =>
        land(crew, record, input.resolve, signal, guardFor(settings, crew.repo, id));
      const result = await crew.slowly(`land ${id}`, call, begin);
      if (result === TIMED_OUT) return { id, note: `${id} is still being checked and landed. Call agent_land again.` };
      crew.untold.delete(id);
      return { id, note: [describeLanding(result), ...messagesOf(result.warnings)].join(" ") };
    },
  };
}

async function land(
  crew: Crew,
  record: AttemptRecord,
  mayResolve: boolean | undefined,
  signal: AbortSignal,
  guard: LandGuard | undefined,
): Promise<LandResult> {
  const [own] = crew.policy.agents.values();
  const options = { signal, env: own?.env, redact: own?.redact, check: own?.check };
  try {
    return await landGuarded(record.id, options, guard);
  } catch (error) {
    if (!(error instanceof HawserError) || !hasCode(error, "MERGE_CONFLICT")) throw error;
    if (mayResolve) {
      const { with: _agent, prompt: _prompt, ...resolve } = crew.policy.optionsToContinue(record);
      return crew.asStart(() => landGuarded(record.id, { ...options, resolve }, guard));
    }
    const problem = `Nothing was landed, because the work conflicts with the branch in ${listed(error.paths ?? [])}.`;
    const advice = "To have the agent resolve that, call agent_land with resolve.";
    throw new HawserError("MERGE_CONFLICT", `${problem} ${advice}`, { paths: error.paths });
  }
}

/** Without a shell, the model must not get code run through a hook or a settings file, which every sandbox protects. */
function guardFor({ agents, groups, cwd }: ToolSettings, repo: string, id: string): LandGuard | undefined {
  const sandbox = agents?.sandbox ?? (groups.includes("shell") ? undefined : "workspace");
  if (sandbox === undefined) return undefined;
  return (checkout, paths) => {
    const project = realPath(checkout ?? repo);
    const rules = rulesWithoutTemp(findRoots(checkedPolicy(sandbox, cwd, process.env.HOME), realPath(repo)));
    const closed = rules.filter(({ path }) => accessTo(rules, path) !== "write");
    // A file that takes the place of a folder would also reach the protected paths below it.
    const isClosed = (path: string) =>
      accessTo(rules, path) !== "write" || closed.some((rule) => isWithin(rule.path, path));
    const refused = paths.filter((path) => isClosed(join(project, path)));
    if (refused.length === 0) return;
    const problem = `Nothing was landed, because this server may not change ${listed(refused)}.`;
    throw refusal(`${problem} Have the agent undo that, or ask the user to run: hawser agent land ${id}`);
  };
}

function listed(paths: readonly string[]): string {
  const shown = firstPaths(paths).map(escapeControls);
  return [...shown, ...(shown.length < paths.length ? [`${paths.length - shown.length} more`] : [])].join(", ");
}

function describeLanding({ id, status, branch, commit, paths, check }: LandResult): string {
  if (status === "empty") return `${id} changed nothing, so there was nothing to land.`;
  if (status === "already") return `${branch} already has the work of ${id}.`;
  const checked = check ? "The check passed on the merged files." : "It had no check.";
  return `Landed ${id} on ${branch} as ${commit?.slice(0, 10)}: ${counted(paths.length, "file")}. ${checked}`;
}
