import { duration, size } from "../core/units.js";

const MIB = 2 ** 20;
const DAY_MS = 24 * 60 * 60 * 1000;
const DEFAULT_QUOTA_BYTES = 4096 * MIB;
const DEFAULT_MAX_AGE_MS = 7 * DAY_MS;

/** A larger file is left out. */
export const MAX_FILE_BYTES = 32 * MIB;
/** An ignored folder that is past either of these limits is left out. */
export const SMALL_IGNORED = { entries: 1000, bytes: 32 * MIB };
export const MAX_PROJECT_ENTRIES = 200_000;
/** Each scan, each undo and each wait for another's scan ends after this time. */
export const TIME_LIMIT_MS = 10 * 60 * 1000;

/** The most bytes that the checkpoints of all projects may take together. */
export function quotaBytes(): number {
  return (
    size("HAWSER_CHECKPOINT_QUOTA", process.env.HAWSER_CHECKPOINT_QUOTA?.trim() || undefined) ?? DEFAULT_QUOTA_BYTES
  );
}

export function maxAgeMs(): number {
  const text = process.env.HAWSER_CHECKPOINT_MAX_AGE?.trim() || undefined;
  return duration("HAWSER_CHECKPOINT_MAX_AGE", text, 1) ?? DEFAULT_MAX_AGE_MS;
}

/** A command may rewrite every file, and the store must then hold both versions. */
export const maxProjectBytes = (): number => quotaBytes() / 2;
