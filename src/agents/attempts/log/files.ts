// A transcript is a folder of numbered parts. A part is only ever appended to, or removed whole, so a reader needs no lock.

import { promises as fs } from "node:fs";
import { join } from "node:path";
import { Census, trimmedSize } from "../../../core/census.js";
import { ignoreErrno } from "../../../core/errors.js";
import { removeFolder } from "../../../core/remove.js";
import { bestEffort } from "../../../core/settle.js";
import { duration, size } from "../../../core/units.js";
import { isActive, WITHOUT_WORKTREE } from "../record.js";
import { type AttemptStore, StoredAttempt } from "../store.js";
import type { TranscriptEntry } from "./types.js";

export const TRANSCRIPTS = "transcripts-v1";
/** The first line of each part. */
export const HEADER = '{"version":1}\n';
/** Past this number of parts, the oldest part but the first is removed. */
export const MAX_PARTS = 8;

const MIB = 2 ** 20;
const DEFAULT_MAX_BYTES = 8 * MIB;
const MIN_MAX_BYTES = 64 * 1024;
const DEFAULT_QUOTA_BYTES = 256 * MIB;
const DEFAULT_MAX_AGE_MS = 30 * 24 * 60 * 60 * 1000;

export type TranscriptLimits = ReturnType<typeof transcriptLimits>;

export function transcriptLimits() {
  const setting = (name: string) => [name, process.env[name]?.trim() || undefined] as const;
  const quotaBytes = size(...setting("HAWSER_TRANSCRIPT_QUOTA")) ?? DEFAULT_QUOTA_BYTES;
  const maxBytes = size(...setting("HAWSER_TRANSCRIPT_MAX_SIZE")) ?? DEFAULT_MAX_BYTES;
  const maxAgeMs = duration(...setting("HAWSER_TRANSCRIPT_MAX_AGE"), 1) ?? DEFAULT_MAX_AGE_MS;
  return { quotaBytes, maxBytes: Math.max(Math.min(maxBytes, quotaBytes), MIN_MAX_BYTES), maxAgeMs };
}

export const transcriptFolder = (home: string, id: string): string => join(home, TRANSCRIPTS, id);
export const partPath = (folder: string, part: number): string => join(folder, `${part}.jsonl`);

/** Lists the numbers of a transcript's parts, in order. */
export async function partsIn(folder: string): Promise<number[]> {
  const names = (await fs.readdir(folder).catch(ignoreErrno("ENOENT"))) ?? [];
  return names.flatMap((name) => (/^\d+\.jsonl$/.test(name) ? Number.parseInt(name, 10) : [])).sort((a, b) => a - b);
}

/** Passes over the header, and over a line that a kill or a full disk left unfinished. */
export function entriesIn(text: string): TranscriptEntry[] {
  return text.split("\n").flatMap((line) => {
    try {
      const entry = JSON.parse(line) as TranscriptEntry;
      return Number.isInteger(entry.seq) && typeof entry.type === "string" ? [entry] : [];
    } catch {
      return [];
    }
  });
}

export async function removeTranscript(home: string, id: string): Promise<void> {
  await bestEffort("remove a transcript", removeFolder(transcriptFolder(home, id)), "CLEANUP_FAILED");
}

/** Removes the transcripts that are too old, and then the oldest, until each active attempt has room for a full one. */
export async function expireTranscripts(store: AttemptStore, limits: TranscriptLimits): Promise<void> {
  const { home } = store;
  const census = new Census(join(home, TRANSCRIPTS));
  if (census.admits(limits.maxBytes, limits.quotaBytes)) return;
  const ids = (await fs.readdir(join(home, TRANSCRIPTS))).filter((name) => /^[0-9a-z]+$/.test(name));
  const measured = await Promise.all(ids.map((id) => measure(home, id)));
  // The records are read last, so that an attempt which has begun meanwhile is known to be active.
  const active = (await store.list(WITHOUT_WORKTREE)).flatMap((attempt) =>
    attempt instanceof StoredAttempt && isActive(attempt.record.state) ? attempt.record.id : [],
  );
  let total = measured.filter(({ id }) => active.includes(id)).length * limits.maxBytes;
  const ended = measured.filter(({ id }) => !active.includes(id));
  const foundBytes = ended.reduce((sum, { bytes }) => sum + bytes, total);
  const maxBytes = trimmedSize(ended.length, foundBytes, limits.quotaBytes);
  const left = { entries: 0, bytes: total };
  for (const { id, bytes, changedMs } of ended.sort((a, b) => b.changedMs - a.changedMs)) {
    total += bytes;
    if (total > maxBytes || Date.now() - changedMs > limits.maxAgeMs) await removeTranscript(home, id);
    else [left.entries, left.bytes] = [left.entries + 1, left.bytes + bytes];
  }
  census.record(left.entries, left.bytes);
}

async function measure(home: string, id: string) {
  const folder = transcriptFolder(home, id);
  const found = { id, bytes: 0, changedMs: 0 };
  for (const part of await partsIn(folder)) {
    const stat = await fs.lstat(partPath(folder, part)).catch(ignoreErrno("ENOENT"));
    found.bytes += stat?.size ?? 0;
    found.changedMs = Math.max(found.changedMs, stat?.mtimeMs ?? 0);
  }
  return found;
}
