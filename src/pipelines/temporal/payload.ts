// A Temporal workflow imports this file, so it must stay pure.
import type { TaskRecord } from "../model.js";

/** Temporal refuses a payload of 2 MiB. */
const MAX_RESULT_BYTES = 1_500_000;

/** Drops the attempts' output if the records are too large for Temporal. The logs still have that output. */
export function fitPayload(records: TaskRecord[], maxBytes = MAX_RESULT_BYTES): TaskRecord[] {
  if (new TextEncoder().encode(JSON.stringify(records)).length < maxBytes) return records;
  return records.map((record) => ({ ...record, attempts: record.attempts.map((one) => ({ ...one, output: "" })) }));
}
