import { withStore } from "../../checkpoints/checkpoint.js";
import { lossWarnings, recordWarnings } from "../../checkpoints/describe.js";
import { lastToUndo, readRecord, storeOf } from "../../checkpoints/history.js";
import { type CheckpointRecord, UNCHANGED } from "../../checkpoints/store/record.js";
import { RunningCheckpoint } from "../../checkpoints/store/running.js";
import type { Store } from "../../checkpoints/store/store.js";
import type { UndoOptions, UndoResult } from "../../checkpoints/types.js";
import { selectPaths } from "../../checkpoints/undo/select.js";
import { undoCheckpoint } from "../../checkpoints/undo/undo.js";
import { HawserError } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { parentFolders, textOf } from "../../files/names.js";
import { escapeControls } from "../../output/clean.js";
import { statusOf } from "../../sandbox/paths.js";
import { EXIT } from "../exit-codes.js";
import { JSON_FLAG } from "../flags.js";
import { printJson, printLines, printResult, say } from "../io/print.js";
import { subcommand } from "../subcommand.js";
import { CWD_FLAG, Place } from "./place.js";
import { commandLine, sayAll } from "./text.js";

const MAX_PATHS_SHOWN = 20;

type Undone = Omit<UndoResult, "checkpoint"> & { checkpoint?: string };

export const undo = subcommand({
  name: "undo",
  intro: `Usage: hawser undo [ID] [FLAGS] [-- PATH…]

Puts the files back as they were before a command that ran with --checkpoint.
With no ID, it takes the last command that changed something in this project,
and each further call goes one command back. An undo can itself be undone.
To list the commands and their ids: hawser changes`,
  flags: {
    path: { value: "PATH", multiple: true, help: "restore only this file or folder" },
    force: { help: "also restore the files that have changed again since the command" },
    "dry-run": { help: "say what would be restored, and change nothing" },
    cwd: CWD_FLAG,
    json: JSON_FLAG,
  },
  notes: `Exit code: 0 done; 1 a file has changed again, or there is no such checkpoint;
125 hawser failed.`,

  async run(parsed, interrupts) {
    const { force, json, "dry-run": dryRun = false } = parsed.values;
    const place = new Place("undo", parsed);
    const found = await interrupts.abortable((signal) => findCommand(place, signal));
    if (!found) {
      const document = { id: place.id, restored: [], checkpoint: UNCHANGED, warnings: [] };
      await printResult(json, document, ["That command changed nothing, so there is nothing to undo."]);
      return EXIT.ok;
    }
    const { store, record } = found;
    const paths = place.pathsIn(store);
    const result: Undone = await interrupts
      .abortable<Undone>((signal) => {
        const options = { force, paths, signal };
        return dryRun ? rehearse(store, record, options) : undoCheckpoint(record.id, options);
      })
      .catch(throwWithFlags);

    if (json) {
      await printJson({ id: record.id, command: record.command, project: store.project, dryRun, ...result });
      return EXIT.ok;
    }
    await printLines(describe(record, result, place.isTopOf(store) ? "" : ` in ${store.project}`, !!paths));
    sayAll(result.warnings);
    if (result.checkpoint && result.restored.length > 0)
      await printLines([`To take this undo back: hawser undo ${result.checkpoint}`]);
    if (place.deletedFolder && statusOf(place.deletedFolder))
      say('Your shell is still in the deleted directory. To enter the new one: cd "$PWD"');
    return EXIT.ok;
  },
});

/** Resolves to `undefined` for the id of a command that changed nothing. */
async function findCommand(place: Place, signal: AbortSignal) {
  if (place.id === UNCHANGED) return undefined;
  if (place.id !== undefined) {
    const id = place.checkpointOf(place.id);
    const store = storeOf(stateFolder(), id);
    const record = await withStore(store, signal, async () => readRecord(store, id));
    return record && { store, record };
  }
  const store = place.findStore();
  const record = await lastToUndo(store, signal);
  // Whoever types `hawser undo` now most likely means the running command, and not the one before it.
  for (const { beginning } of RunningCheckpoint.all(store)) {
    if (!beginning || beginning.startedAt < (record?.startedAt ?? 0)) continue;
    const message = `The last command is still running: ${commandLine(beginning.command)}. Wait for it, stop it, or give the id of an earlier one from: hawser changes`;
    throw new HawserError("CHECKPOINT_NOT_FOUND", message);
  }
  if (record) return { store, record };
  const why = store.hasRecords
    ? "No recorded change is left. To list the commands: hawser changes"
    : "To record a command's changes: hawser run --checkpoint 'SCRIPT'";
  throw new HawserError("CHECKPOINT_NOT_FOUND", `There is nothing to undo in ${escapeControls(store.project)}. ${why}`);
}

/** Goes through the undo's own checks, and stops it before it touches anything. */
async function rehearse(store: Store, record: CheckpointRecord, options: UndoOptions): Promise<Undone> {
  const stop = new HawserError("ABORTED", "This is a dry run.");
  let touched: string[] = [];
  await undoCheckpoint(record.id, options, (_, paths) => {
    touched = paths;
    throw stop;
  }).catch((error: unknown) => {
    if (error !== stop) throw error;
  });
  const parents = new Set(touched.flatMap((path) => (path ? ["", ...parentFolders(path)] : [])));
  const restored = touched.filter((path) => !parents.has(path)).map((path) => path || ".");
  const losses = lossWarnings(
    selectPaths(store.project, record.differences, options.paths).filter((one) => !one.movedTo),
  );
  return { restored: restored.sort(), warnings: [...losses, ...recordWarnings(record)] };
}

function describe(record: CheckpointRecord, { restored, checkpoint }: Undone, where: string, isPart: boolean) {
  const subject = `${isPart ? "part of " : ""}${record.id}${escapeControls(where)}: ${commandLine(record.command)}`;
  if (restored.length === 0) return [`There is nothing to restore for ${subject}`];
  const added = new Set(record.differences.flatMap(({ path, before }) => (before ? [] : textOf(path))));
  const [restore, remove] = checkpoint ? ["restored", "removed "] : ["restore", "remove "];
  // A dry run is there to be read, so its list is whole.
  const shown = checkpoint ? restored.slice(0, MAX_PATHS_SHOWN) : restored;
  return [
    `${checkpoint ? "Undid" : "Would undo"} ${subject}`,
    ...shown.map((path) => `  ${added.has(path) ? remove : restore}  ${escapeControls(path)}`),
    ...(restored.length > shown.length
      ? [`  and ${restored.length - shown.length} more. To list them: hawser changes ${checkpoint} --stat`]
      : []),
  ];
}

/** The library's advice names its options. */
function throwWithFlags(error: unknown): never {
  if (error instanceof HawserError && error.code === "UNDO_CONFLICT") {
    error.message = error.message
      .replace(/\b([Uu]se) force(?= to [a-z ,]+\.$)/, "$1 --force")
      .replace(/other paths\.$/, "other paths with --path.");
  }
  throw error;
}
