import { promises as fs } from "node:fs";
import { ignoreErrno } from "../../../core/errors.js";
import { abortSignal, checkNames, oneOf, wholeNumber } from "../../../core/validate.js";
import { counted } from "../../../core/words.js";
import { watchAttempt } from "../control/wait.js";
import { isActive } from "../record.js";
import { entriesIn, partPath, partsIn, transcriptFolder } from "./files.js";
import type { TranscriptEntry, TranscriptOptions } from "./types.js";
import { EARLIER_RUNS_GONE } from "./writer.js";

const DISCARDED = "The transcript was removed when the attempt was discarded.";
const NEWLINE = 0x0a;

/** Iterates over what happened in all runs of an attempt. An entry of the type `cut` stands for each part that is missing. */
export async function* readTranscript(
  id: string,
  options: TranscriptOptions = {},
): AsyncGenerator<TranscriptEntry, void, undefined> {
  checkNames("option", options, ["follow", "after", "signal"]);
  const follow = oneOf("follow", options.follow, [false, true]);
  let seq = wholeNumber("after", options.after ?? 0, 0, Number.MAX_SAFE_INTEGER);
  const position = { part: 0, offset: 0 };
  // The state is read before the files, so that nothing which was written before the end is missed.
  for await (const { stored, status } of watchAttempt(id, abortSignal(options.signal))) {
    for await (const entry of entriesFrom(transcriptFolder(stored.store.home, status.id), position)) {
      if (entry.seq <= seq) continue;
      const entries = entry.seq - seq - 1;
      const text = `${counted(entries, "event")} here did not fit the transcript's size, HAWSER_TRANSCRIPT_MAX_SIZE.`;
      if (entries > 0) yield { seq: entry.seq - 1, at: entry.at, type: "cut", entries, text };
      seq = entry.seq;
      yield entry;
    }
    if (follow && isActive(status.state)) continue;
    if (position.part === 0 && status.runs > 0) {
      const text = status.state === "discarded" ? DISCARDED : EARLIER_RUNS_GONE;
      yield { seq, at: status.updatedAt, type: "cut", entries: null, text };
    }
    return;
  }
}

/** Reads the whole lines after `position`, and moves it past them. */
async function* entriesFrom(folder: string, position: { part: number; offset: number }) {
  for (const part of await partsIn(folder)) {
    if (part < position.part) continue;
    const offset = part === position.part ? position.offset : 0;
    const bytes = await readFrom(partPath(folder, part), offset);
    const length = bytes.lastIndexOf(NEWLINE) + 1;
    Object.assign(position, { part, offset: offset + length });
    yield* entriesIn(bytes.toString("utf8", 0, length));
  }
}

async function readFrom(path: string, offset: number): Promise<Buffer> {
  const file = await fs.open(path).catch(ignoreErrno("ENOENT"));
  if (!file) return Buffer.alloc(0);
  try {
    const buffer = Buffer.alloc(Math.max((await file.stat()).size - offset, 0));
    return buffer.subarray(0, (await file.read(buffer, 0, buffer.length, offset)).bytesRead);
  } finally {
    await file.close();
  }
}
