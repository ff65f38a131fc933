// Streams a query's rows to a file in one of the text formats.
import { HawserError, type Warning } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { CsvFormat } from "../format/csv.js";
import { WireCsv } from "../format/csv-wire.js";
import { ObjectsFormat } from "../format/objects.js";
import { uniqueNames } from "../materialize/names.js";
import { locate } from "../position.js";
import type { RowReceiver } from "../rows.js";
import type { ExportPlan } from "./plan.js";
import { noColumnsError } from "./statement.js";

const EXACT = "To write exact values: --exact, or exact: true.";

export async function writeText(plan: ExportPlan): Promise<Warning[]> {
  const { source, sql, origin, params, cwd, draft, limits, call, report } = plan;
  const warnings: Warning[] = [];
  const format =
    plan.format === "csv" || plan.format === "tsv"
      ? new CsvFormat({ separator: plan.format === "tsv" ? "\t" : ",", exact: plan.exact })
      : new ObjectsFormat(plan.format === "json", (columns) => uniqueNames(columns, warnings));
  function add(data: string | Buffer, rows: number): Promise<void> | undefined {
    const before = draft.bytes;
    const waiting = draft.add(data);
    limits.addCounted(rows, draft.bytes - before);
    report("reading");
    return waiting;
  }
  const onRows: RowReceiver = (rows, columns) => add(format.rows(rows, columns), rows.length);
  if (format instanceof CsvFormat) {
    const wire = new WireCsv(format);
    onRows.onWireRows = (rows, columns) => {
      if (draft.bytes === 0) void add(format.rows([], columns), 0);
      return add(wire.lines(rows, columns), rows.count);
    };
  }
  // The call's own deadline passes first, and arrives through the signal. A server still needs a time limit of its own.
  const wait = { signal: call.signal, timeoutMs: call.timeoutMs, queueTimeoutMs: Infinity };
  report("reading");
  const result = await source
    .query(
      { text: sql, line: 1 },
      { ...wait, params, cwd, onRows, onProgress: ({ jobId }) => report("reading", jobId) },
    )
    .catch((error: unknown) => Promise.reject(error instanceof HawserError ? locate(error, origin) : error));
  locate(result, origin);
  if (result.columns.length === 0) throw noColumnsError();
  if (result.truncated) {
    throw new HawserError("TOO_LARGE", "The source cut its result short, so nothing was saved. Select fewer rows.");
  }
  await add(format.end(result), 0);
  report("saving");
  return [...warnings, ...(format instanceof CsvFormat ? csvWarnings(format) : []), ...result.warnings];
}

function csvWarnings({ escapedFormulas, quotedNulls }: CsvFormat): Warning[] {
  const messages = [
    escapedFormulas > 0 &&
      `${counted(escapedFormulas, "field")} got an apostrophe, so that a spreadsheet runs no formula. ${EXACT}`,
    quotedNulls > 0 &&
      `${counted(quotedNulls, "NULL")} became "", because many readers skip the blank line of a single NULL. ${EXACT}`,
  ];
  return messages.flatMap((message) => (message ? { code: "MEANING_CHANGED", message } : []));
}
