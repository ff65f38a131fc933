// What a command changed, as a part of a tool's result.
import * as z from "zod";
import { changeSentences, storedCheckpoint } from "../../exec/describe.js";
import type { Change, Result } from "../../exec/types.js";
import { jsonBytes } from "../../output/json-size.js";

/** A result must stay small, however many files changed. */
const MAX_LISTED = 20;
const MAX_LISTED_BYTES = 2048;

export const CHANGE_FIELDS = {
  changes: z.array(z.object({ path: z.string(), kind: z.enum(["added", "modified", "deleted"]) })).optional(),
  moreChanges: z.number().optional(),
};

interface ChangePart {
  checkpoint?: string;
  changes?: Change[];
  moreChanges?: number;
  notes: string[];
}

export function changePart(result: Result): ChangePart {
  const checkpoint = storedCheckpoint(result);
  if (checkpoint === undefined) return { notes: [] };
  const changes = result.changes && firstPaths(result.changes, ({ path }) => path);
  const moreChanges = (result.changes?.length ?? 0) - (changes?.length ?? 0);
  return {
    checkpoint,
    ...(changes && { changes }),
    ...(moreChanges && { moreChanges }),
    notes: changeSentences(result),
  };
}

/** Returns as many of the first items as a result may list. */
export function firstPaths<Item>(items: readonly Item[], pathOf: (item: Item) => string = String): Item[] {
  let bytesLeft = MAX_LISTED_BYTES;
  return items.slice(0, MAX_LISTED).filter((item) => {
    bytesLeft -= jsonBytes(pathOf(item));
    return bytesLeft >= 0;
  });
}
