// The tool that puts back what a command changed. It is loaded only for a kit that has checkpoints.
import * as z from "zod";
import { historyOf, storeOf, storesOf } from "../../checkpoints/history.js";
import { projectOf } from "../../checkpoints/project.js";
import { type CheckpointRecord, UNCHANGED } from "../../checkpoints/store/record.js";
import { undoCheckpoint } from "../../checkpoints/undo/undo.js";
import { HawserError } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { storedCheckpoint } from "../../exec/describe.js";
import { invalidInput } from "../parameters.js";
import { messagesOf } from "../phrases.js";
import type { ToolSettings } from "../session.js";
import type { ToolCall, ToolDefinition } from "../tool.js";
import { ToolResult } from "../tool-result.js";
import { firstPaths } from "./changes.js";
import { guardFor } from "./sandbox-guard.js";

const Input = z.strictObject({
  checkpoint: z.string().optional().describe("Default: your last command that changed files and is not undone."),
  paths: z.array(z.string().min(1)).optional().describe("Only these files or folders, relative to the project."),
  force: z.boolean().optional().describe("Also overwrite files that have changed again since."),
});
const Undone = ToolResult.pick({ note: true, error: true, events: true, moreEvents: true }).extend({
  undone: z.string().optional(),
  checkpoint: z.string().optional(),
  restored: z.array(z.string()).optional(),
  moreRestored: z.number().optional(),
});

export function undoTool({ cwd, hasUnknownBounds }: ToolSettings): ToolDefinition<typeof Input, typeof Undone> {
  // The project is found now, because a command may delete it, or make its folder a part of another.
  const project = hasUnknownBounds ? undefined : projectOf(cwd);
  return {
    name: "undo",
    title: "Undo a command's changes",
    description:
      "Put the project's files back as they were before a shell command, even untracked ones. It does not move " +
      "git's HEAD. Each call with no checkpoint goes one command further back. An undo can itself be undone.",
    inputSchema: Input,
    outputSchema: Undone,
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
    execute: (input, call) => undo(input, call, project),
  };
}

async function undo(
  { checkpoint, paths, force }: z.infer<typeof Input>,
  { session, signal }: ToolCall,
  project: string | undefined,
): Promise<z.infer<typeof Undone>> {
  if (paths?.length === 0) throw invalidInput("paths is empty. Name a path, or leave paths out to restore all.");
  const own = await session.checkpoints.ids(session.shell);
  // Models write an empty string for "no preference".
  const id = checkpoint || (await lastOf(own, signal));
  if (id !== UNCHANGED && !own.has(id) && storeOf(stateFolder(), id).project !== project) {
    const message = `Checkpoint ${id} is not from this session${project ? " or its project" : ""}. Only the user can undo it, with: hawser undo ${id}`;
    throw new HawserError("CALL_REFUSED", message);
  }
  const { sandbox } = session.settings;
  const result = await undoCheckpoint(id, { paths, force, signal }, sandbox?.shells && guardFor(sandbox.shells, id));
  session.checkpoints.add(result);
  const restored = firstPaths(result.restored);
  const done = result.summary
    ? `Undid ${id}${paths ? " in those paths" : ""}. ${result.summary}. To redo, undo ${result.checkpoint}.`
    : `The undo of ${id} changed no file.`;
  return {
    undone: id,
    checkpoint: storedCheckpoint(result),
    restored,
    moreRestored: result.restored.length - restored.length || undefined,
    note: [done, ...messagesOf(result.warnings)].join(" "),
  };
}

/** The store says what has been undone, because the user may have done that too. A session may work in several projects. */
async function lastOf(own: ReadonlySet<string>, signal: AbortSignal): Promise<string> {
  let last: CheckpointRecord | undefined;
  for (const { store, since } of storesOf(stateFolder(), own)) {
    for await (const { record, isUndone } of historyOf(store, signal)) {
      if (record.startedAt < since) break;
      if (!own.has(record.id) || isUndone || record.undoes || record.differences.length === 0) continue;
      if (!last || record.startedAt > last.startedAt) last = record;
      break;
    }
  }
  if (last) return last.id;
  const message = "No command of this session has changes left to undo. A running job must end or be stopped first.";
  throw new HawserError("CHECKPOINT_NOT_FOUND", message);
}
