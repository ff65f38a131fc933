// The tools that only look at attempts.
import * as z from "zod";
import type { WaitedAttempt } from "../../agents/attempts/control/types.js";
import { POLL_MS, waitForAttempt } from "../../agents/attempts/control/wait.js";
import { diffAttempt, getAttempt } from "../../agents/attempts/inspect.js";
import { readTranscript } from "../../agents/attempts/log/reader.js";
import { TranscriptText } from "../../agents/attempts/log/text.js";
import { isActive } from "../../agents/attempts/record.js";
import type { Attempt } from "../../agents/attempts/types.js";
import { compareAttempts } from "../../agents/fleet/compare.js";
import { polling, TIMED_OUT } from "../../core/async.js";
import { clean, escapeControls } from "../../output/clean.js";
import { jsonBytes, startThatFits } from "../../output/json-size.js";
import { redactText } from "../../output/redact.js";
import { waitMs } from "../parameters.js";
import { oneLine } from "../phrases.js";
import { MAX_WAIT_MS } from "../session.js";
import { outputRoom, sizeParameter } from "../size.js";
import type { ToolCall, ToolDefinition } from "../tool.js";
import type { Crew } from "./crew.js";
import { AgentReply, details, headline, summaryOf } from "./report.js";

const MAX_LISTED = 20;
const READ_ONLY = { readOnlyHint: true, openWorldHint: false };
const ids = z.array(z.string().min(1)).max(100).optional();

const Wait = z.strictObject({
  ids: ids.describe("Default: yours whose end you have not seen."),
  all: z.boolean().optional().describe("Wait for all, and not just the first."),
  waitMs,
});
const Read = z.strictObject({
  id: z.string().min(1),
  diff: z.boolean().optional().describe("Its changes instead, as a patch."),
  cursor: z.int().min(0).optional().describe("From an earlier answer."),
  ...sizeParameter,
});
const Compare = z.strictObject({ ids: ids.describe("Default: the repository's latest.") });

async function fullIds(crew: Crew, given: readonly string[]): Promise<string[]> {
  return [...new Set(await Promise.all(given.map(async (id) => (await crew.find(id)).record.id)))];
}

export function agentWaitTool(crew: Crew): ToolDefinition<typeof Wait, typeof AgentReply> {
  return {
    name: "agent_wait",
    title: "Wait for agents",
    description: "Wait until an agent ends, and return its answer and its check's result.",
    inputSchema: Wait,
    outputSchema: AgentReply,
    annotations: READ_ONLY,
    async execute(input, { session, signal, progress }) {
      const awaited = input.ids?.length ? await fullIds(crew, input.ids) : [...crew.untold];
      if (awaited.length === 0) return { note: "No agent of yours is running. agent_compare lists the attempts." };
      let attempts: WaitedAttempt[] = [];
      const running = () => attempts.filter(({ state }) => isActive(state));
      progress.report(() => running().map(headline).join("; "));
      for await (const _ of polling(Math.min(input.waitMs ?? session.settings.waitMs, MAX_WAIT_MS), POLL_MS)) {
        attempts = await Promise.all(
          awaited.map((id, at) => (attempts[at]?.ended ? attempts[at] : waitForAttempt(id, { timeoutMs: 0 }))),
        );
        signal.throwIfAborted();
        if (running().length < (input.all ? 1 : attempts.length)) break;
      }
      for (const { id, state } of attempts) if (!isActive(state)) crew.untold.delete(id);
      const note =
        running().length > 0
          ? `Still running: ${running().length} of ${attempts.length}. Call agent_wait again.`
          : "Ended. Next: agent_read, agent_land, agent_continue or agent_discard.";
      return { output: attempts.map(details).join("\n"), attempts: attempts.map(summaryOf), note };
    },
  };
}

export function agentReadTool(crew: Crew): ToolDefinition<typeof Read, typeof AgentReply> {
  return {
    name: "agent_read",
    title: "Read an agent's work",
    description: "Read what an agent has said, run and edited, even while it runs.",
    inputSchema: Read,
    outputSchema: AgentReply,
    annotations: READ_ONLY,
    async execute({ id, diff, cursor = 0 }, call) {
      const attempt = await getAttempt((await crew.find(id)).record.id);
      const page = await (diff ? patchPage(crew, attempt, cursor, call) : transcriptPage(attempt, cursor, call));
      if (page === TIMED_OUT) return { note: "The patch is still being made. Call agent_read again." };
      const { hasMore, ...shown } = page;
      const next = hasMore || (isActive(attempt.state) && !diff) ? ` For more, pass cursor ${page.cursor}.` : "";
      return { ...shown, note: `${headline(attempt)}.${next}` };
    },
  };
}

async function transcriptPage({ id, worktree }: Attempt, after: number, call: ToolCall) {
  const text = new TranscriptText(worktree);
  const page = { output: "", cursor: after, hasMore: false };
  let room = outputRoom(call);
  for await (const entry of readTranscript(id, { after, signal: call.signal })) {
    const piece = text.of(entry);
    room -= jsonBytes(piece);
    if (room < 0 && page.output !== "") return { ...page, hasMore: true };
    page.output += piece;
    page.cursor = entry.seq;
  }
  return page;
}

async function patchPage(crew: Crew, { id }: Attempt, cursor: number, call: ToolCall) {
  const patch = await crew.slowly(`diff ${id}`, call, () => diffAttempt(id));
  if (patch === TIMED_OUT) return patch;
  // The secrets are hidden first, because the end of a page could split one.
  const rest = clean(redactText(patch.toString(), call.session.settings.redact ?? [])).slice(cursor);
  const fitting = startThatFits(rest.slice(0, outputRoom(call)), outputRoom(call));
  const output = fitting.length < rest.length ? fitting.slice(0, fitting.lastIndexOf("\n") + 1) || fitting : rest;
  return { output, cursor: cursor + output.length, hasMore: output.length < rest.length };
}

export function agentCompareTool(crew: Crew): ToolDefinition<typeof Compare, typeof AgentReply> {
  return {
    name: "agent_compare",
    title: "Compare attempts",
    description: "List attempts with their check, size of diff, cost and time, and the files that several changed.",
    inputSchema: Compare,
    outputSchema: AgentReply,
    annotations: READ_ONLY,
    async execute(input, call) {
      const chosen = input.ids?.length ? await fullIds(crew, input.ids) : await latestIds(crew);
      if (chosen.length === 0) return { note: "This repository has no attempts." };
      const comparison = await crew.slowly(`compare ${chosen}`, call, () => compareAttempts(chosen));
      if (comparison === TIMED_OUT) return { note: "The attempts are still being read. Call agent_compare again." };
      const { attempts, overlaps } = comparison;
      const lines = [
        ...attempts.map((attempt) => `${headline(attempt)}: ${oneLine(attempt.prompt)}`),
        ...overlaps.slice(0, MAX_LISTED).map((file) => `${escapeControls(file.path)}: ${file.attempts.join(" ")}`),
      ];
      const note = `Files that several changed: ${overlaps.length}.`;
      return { output: lines.join("\n"), attempts: attempts.map(summaryOf), note };
    },
  };
}

async function latestIds(crew: Crew): Promise<string[]> {
  return (await crew.latest(MAX_LISTED)).map(({ record }) => record.id);
}
