// The list of a project's commands, for `hawser changes`.
import { changesOf, hasHeadMoved, lossWarnings, recordWarnings, summaryOf } from "../../checkpoints/describe.js";
import { historyOf } from "../../checkpoints/history.js";
import type { Beginning, CheckpointRecord, Difference } from "../../checkpoints/store/record.js";
import { RunningCheckpoint } from "../../checkpoints/store/running.js";
import type { Store } from "../../checkpoints/store/store.js";
import { selectPaths } from "../../checkpoints/undo/select.js";
import { hasCode, type Warning } from "../../core/errors.js";
import type { Change } from "../../exec/types.js";
import { age, fit } from "../io/table.js";

const MARK_WORDS = { running: "still running", undone: "undone", interrupted: "interrupted", shared: "shared" };

/** A command as `--json` prints it. */
export interface CheckpointView extends Record<keyof typeof MARK_WORDS, boolean> {
  id: string;
  command: string;
  startedAt: string;
  /** For an undo, the id of the checkpoint that it undid. */
  undoes: string | undefined;
  summary: string;
  changes: Change[];
  warnings: Warning[];
}

export function viewOf(record: CheckpointRecord, differences: Difference[], undone: boolean): CheckpointView {
  return {
    ...runningView(record),
    running: false,
    undone,
    interrupted: record.interrupted !== undefined,
    shared: record.isShared,
    summary: summaryOf(differences) ?? (hasHeadMoved(record) ? "Moved HEAD, and changed no file" : "Changed no file"),
    changes: changesOf(differences),
    warnings: [...lossWarnings(differences), ...recordWarnings(record)],
  };
}

function runningView({ id, command, startedAt, undoes }: Beginning): CheckpointView {
  return {
    id,
    command,
    startedAt: new Date(startedAt).toISOString(),
    undoes: undoes?.id,
    running: true,
    undone: false,
    interrupted: false,
    shared: false,
    summary: "Its changes are recorded when it ends",
    changes: [],
    warnings: [],
  };
}

/** The differences at or below any of `paths`. Unlike for an undo, a path at which nothing changed is no error. */
export function differencesAt({ project }: Store, { differences }: CheckpointRecord, paths: string[] | undefined) {
  if (!paths) return differences;
  const chosen = new Set(
    paths.flatMap((path) => {
      try {
        return selectPaths(project, differences, [path]);
      } catch (error) {
        if (hasCode(error, "INVALID_OPTION")) return [];
        throw error;
      }
    }),
  );
  return differences.filter((difference) => chosen.has(difference));
}

/** Lists the newest commands first. With `paths`, it lists only those that changed something there. */
export async function listCommands(store: Store, paths: string[] | undefined, limit: number, signal: AbortSignal) {
  const views: CheckpointView[] = [];
  for await (const { record, isUndone } of historyOf(store, signal)) {
    const differences = differencesAt(store, record, paths);
    if (!paths || differences.length > 0) views.push(viewOf(record, differences, isUndone));
    if (views.length > limit) break;
  }
  for (const { beginning } of paths ? [] : RunningCheckpoint.all(store))
    if (beginning && !views.some(({ id }) => id === beginning.id)) views.push(runningView(beginning));
  views.sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
  return { checkpoints: views.slice(0, limit), hasMore: views.length > limit };
}

/** Returns two lines, which hold no control character. */
export function describeCommand(view: CheckpointView, columns: number): string[] {
  const marks = Object.entries(MARK_WORDS).flatMap(([key, word]) => (view[key as keyof typeof MARK_WORDS] ? word : []));
  const when = `${age(Math.max(Date.now() - Date.parse(view.startedAt), 0))} ago`.padStart(10);
  const command = view.command.trim().replace(/\s+/g, " ");
  return [
    fit(`${view.id}  ${when}  ${marks.length > 0 ? `[${marks.join(", ")}] ` : ""}${command}`, columns),
    fit(`    ${view.summary}`, columns),
  ];
}
