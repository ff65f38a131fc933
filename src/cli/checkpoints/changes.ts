import { isUtf8 } from "node:buffer";
import { setImmediate } from "node:timers/promises";
import { kindOf, listedOf } from "../../checkpoints/describe.js";
import { historyOf, readRecord, storeOf } from "../../checkpoints/history.js";
import { type Difference, UNCHANGED } from "../../checkpoints/store/record.js";
import type { Store } from "../../checkpoints/store/store.js";
import { failureAs } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { sizeText } from "../../core/units.js";
import { textOf } from "../../files/names.js";
import { escapeControls } from "../../output/clean.js";
import { EXIT } from "../exit-codes.js";
import { JSON_FLAG, type ParsedFlags, positive, usageError } from "../flags.js";
import { columnsOf, PIPE_COLUMNS, printJson, printLines, say, write } from "../io/print.js";
import { subcommand } from "../subcommand.js";
import { describeCommand, differencesAt, listCommands, viewOf } from "./list.js";
import { patchesOf, patchNotes } from "./patch.js";
import { CWD_FLAG, Place } from "./place.js";
import { sayAll } from "./text.js";

const DEFAULT_LIMIT = 20;
const MAX_JSON_PATCH_BYTES = 64 * 2 ** 20;

const FLAGS = {
  path: { value: "PATH", multiple: true, help: "show only the changes to this file or folder" },
  limit: { value: "N", help: `list this many commands (default: ${DEFAULT_LIMIT})` },
  all: { help: "list all commands" },
  stat: { help: "with an ID, list the changed paths instead of the diff" },
  binary: { help: "with an ID, put binary files into the diff, for git apply" },
  cwd: CWD_FLAG,
  json: JSON_FLAG,
} as const;

type ChangesFlags = ParsedFlags<typeof FLAGS>["values"];

export const changes = subcommand({
  name: "changes",
  intro: `Usage: hawser changes [ID] [FLAGS] [-- PATH…]

Lists the commands that ran with --checkpoint and changed this project, newest
first. With an ID, it shows that command's changes as a diff in git's format.
To put the files back: hawser undo [ID]`,
  flags: FLAGS,
  notes: "Exit code: 0 done; 1 there is no such checkpoint; 125 hawser failed.",

  async run(parsed, interrupts) {
    const { values } = parsed;
    const place = new Place("changes", parsed);
    const { id } = place;
    const stray = (id === undefined ? (["stat", "binary"] as const) : (["all", "limit"] as const)).find(
      (flag) => values[flag] !== undefined,
    );
    if (stray && id === undefined) throw usageError(`--${stray} needs an id. Write: hawser changes ID --${stray}`);
    if (stray) throw usageError(`--${stray} is for the list of commands. Remove the flag, or the id.`);
    if (values.all && values.limit) throw usageError("--all cannot be used with --limit. Remove one of them.");
    await interrupts.abortable((signal) =>
      id === undefined ? printList(place, values, signal) : printCommand(place, id, values, signal),
    );
    return EXIT.ok;
  },
});

const ownColumns = (): number => (process.stdout.isTTY ? columnsOf("stdout") : PIPE_COLUMNS);

async function printList(place: Place, values: ChangesFlags, signal: AbortSignal): Promise<void> {
  const limit = values.all ? Infinity : (positive("--limit", values.limit) ?? DEFAULT_LIMIT);
  const store = place.findStore();
  const paths = place.pathsIn(store);
  const { checkpoints, hasMore } = await listCommands(store, paths, limit, signal);
  if (values.json) return printJson({ project: store.project, checkpoints, hasMore });
  const project = escapeControls(store.project);
  if (checkpoints.length === 0) {
    return printLines([
      paths
        ? `No recorded command changed these paths in ${project}.`
        : `No changes are recorded in ${project}. To record a command's: hawser run --checkpoint 'SCRIPT'`,
    ]);
  }
  if (!place.isTopOf(store)) say(`The project is ${project}`);
  await printLines(checkpoints.flatMap((view) => describeCommand(view, ownColumns())));
  if (hasMore) say("There are older commands. To list them: hawser changes --all");
}

async function printCommand(place: Place, id: string, values: ChangesFlags, signal: AbortSignal): Promise<void> {
  const found = id === UNCHANGED ? undefined : await findPast(place.checkpointOf(id), signal);
  if (!found) return values.json ? printJson({ id, changes: [], patch: "" }) : say("That command changed nothing.");
  const { store, record, isUndone } = found;
  const differences = differencesAt(store, record, place.pathsIn(store));
  const view = viewOf(record, differences, isUndone);
  const notes = patchNotes(differences);
  const patches = readPatches(store, differences, values.binary === true, signal);
  if (values.json)
    return printJson({ project: store.project, ...view, ...(!values.stat && (await patchFields(patches, notes))) });

  if (process.stdout.isTTY) await printLines([...describeCommand(view, ownColumns()), ""]);
  if (differences.length === 0 && record.differences.length > 0) say("The command changed nothing at these paths.");
  if (values.stat) {
    if (differences.length > 0) await printLines(statLines(differences));
  } else {
    for await (const patch of patches) await write("stdout", process.stdout.isTTY ? forTerminal(patch) : patch);
    for (const note of notes) say(note);
  }
  sayAll(view.warnings);
}

async function findPast(id: string, signal: AbortSignal) {
  const store = storeOf(stateFolder(), id);
  for await (const past of historyOf(store, signal)) if (past.record.id === id) return { store, ...past };
  // This throws if the command is still running, or if its record is damaged.
  const record = readRecord(store, id);
  return record && { store, record, isUndone: false };
}

async function* readPatches(store: Store, differences: Difference[], binary: boolean, signal: AbortSignal) {
  try {
    for (const patch of patchesOf(store.objects, differences, binary)) {
      yield patch;
      // A write to a file or a terminal never waits, so Ctrl-C would go unheard.
      await setImmediate();
      signal.throwIfAborted();
    }
  } catch (error) {
    throw failureAs(error, signal.aborted ? "ABORTED" : "CHECKPOINT_FAILED", "The diff is incomplete");
  }
}

async function patchFields(patches: AsyncIterable<Buffer>, notes: string[]) {
  const advice = "Redirect it to a file without --json";
  const parts: Buffer[] = [];
  let bytes = 0;
  for await (const part of patches) {
    parts.push(part);
    bytes += part.length;
    if (bytes > MAX_JSON_PATCH_BYTES)
      throw usageError(`The diff is above ${sizeText(MAX_JSON_PATCH_BYTES)}. ${advice}, or add --stat or --path.`);
  }
  const patch = Buffer.concat(parts);
  const loss = isUtf8(patch) ? [] : [`The diff is not UTF-8, so some bytes were replaced. ${advice} to keep them.`];
  return { patch: patch.toString(), notes: [...notes, ...loss] };
}

function statLines(differences: Difference[]): string[] {
  const listed = new Set(listedOf(differences));
  return differences.flatMap((one) => {
    const { path, before, after, movedTo } = one;
    if (!listed.has(one) && !before?.leftOut && !after?.leftOut) return [];
    const name = `${textOf(path) || "."}${(after ?? before)?.kind === "folder" ? "/" : ""}`;
    const remark = movedTo ? ` to ${textOf(movedTo)}` : listed.has(one) ? "" : " (not saved)";
    return escapeControls(`${(movedTo ? "moved" : kindOf(one)).padEnd(8)}  ${name}${remark}`);
  });
}

/** Control characters are shown and not dropped, because one of them may be the change. */
function forTerminal(patch: Buffer): string {
  return patch.toString().replace(/[^\t\n]+/g, escapeControls);
}
