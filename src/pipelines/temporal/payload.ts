// A Temporal workflow imports this file, so it must stay pure.
import type { TaskRecord } from "../model.js";
import { shrinkRecord } from "./bound.js";

/** Temporal refuses a payload of 2 MiB. */
const MAX_RESULT_BYTES = 1_500_000;

/** Drops most of the attempts' text if the records are too large for Temporal. The logs still have that text. */
export function fitPayload(records: TaskRecord[], maxBytes = MAX_RESULT_BYTES): TaskRecord[] {
  if (new TextEncoder().encode(JSON.stringify(records)).length < maxBytes) return records;
  return records.map(shrinkRecord);
}
