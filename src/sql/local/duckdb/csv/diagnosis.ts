// Explains why DuckDB misreads one file, and finds a call that reads it. A call is tried before it is suggested.
import type { Connection } from "@duckdb/node-bindings";
import { messageOf } from "../../../../core/errors.js";
import { identifier, literal } from "../../../quote.js";
import { wordsOf } from "../references.js";
import { queryRows } from "../results.js";
import { checkOddValues, checkText, columnOf } from "./columns.js";
import type { Misread } from "./damage.js";
import { checkDates } from "./dates.js";
import { MISSING, SPREADSHEET_ERROR } from "./forms.js";
import { checkLineEnds, findTable, findTotals, leaveOutEmptyRows, leaveOutTotals } from "./layout.js";
import { checkNumbers } from "./numbers.js";
import { Reading } from "./reading.js";
import type { FileEnds } from "./regular.js";
import { type SampleRow, sampleOf, shown } from "./sample.js";
import type { CsvScan } from "./scans.js";

const MAX_CAUSES = 6;
const NOT_UTF8 = /CSV Error on Line: (\d+).*Invalid unicode/s;
const NOT_CONVERTED = /CSV Error on Line: (\d+).*?converting column "(.*?)"\. Could not convert string "(.*?)" to '/s;

export interface Suspect {
  file: string;
  scan: CsvScan;
  /** A compressed file has none. */
  ends: FileEnds | undefined;
  /** DuckDB's error, if the statement failed. */
  failure: string | undefined;
}

/** Resolves to `undefined` if DuckDB reads the file well. */
export async function diagnose(connection: Connection, suspect: Suspect): Promise<Misread | undefined> {
  const reading = new Reading(suspect.file, suspect.scan.options);
  let works = false;
  try {
    const rowCount = await findCauses(connection, reading, suspect);
    const readsAll = checkLateValue(reading, suspect);
    if (reading.causes.length > 0 && !reading.isFaulty) works = await tryCalls(connection, reading, rowCount, readsAll);
  } catch (error) {
    // The causes that were found before a trial failed or ran out of time still hold.
    if (reading.causes.length === 0) throw error;
  }
  if (reading.causes.length === 0 || (reading.isEmpty && suspect.failure === undefined)) return undefined;
  return {
    message: messageFor(reading, works),
    damages: reading.damages,
    files: [reading.file],
    layout: reading.layout,
  };
}

function messageFor(reading: Reading, works: boolean): string {
  const { file, causes, remarks, alternatives, isFaulty } = reading;
  const more = causes.splice(MAX_CAUSES).length;
  const summary = `${file}: ${causes.join(" ")}${more > 0 ? ` There are ${more} more such causes.` : ""}`;
  if (reading.isEmpty) return summary;
  if (isFaulty) return `${summary} Correct the file, since any option that reads it would hide the fault.`;
  if (!works)
    return `${summary} hawser found no call that reads it well. To see the values as text, give read_csv all_varchar = true.`;
  const others = alternatives.map(({ meaning, options }) => `If ${meaning}, read it with: ${reading.call(options)}`);
  return [summary, `Read it with: ${reading.call()}`, ...new Set(remarks), ...others].join("\n");
}

/** Resolves to the number of rows that the call must give, and to whether the file has more. */
async function findCauses(connection: Connection, reading: Reading, { scan, ends }: Suspect) {
  const guess = () => reading.columns(connection).catch(messageOf);
  let guessed = await guess();
  // Any other error, such as a refusal to open the file, means that nothing may be said about its content.
  if (typeof guessed === "string" && !/CSV Error|when sniffing/.test(guessed)) return undefined;
  const badLine = typeof guessed === "string" ? NOT_UTF8.exec(guessed)?.[1] : undefined;
  if (badLine && !scan.options.has("encoding")) {
    reading.causes.push(`Line ${badLine} is not UTF-8.`);
    reading.remarks.push("hawser does not know the encoding, so check the accents, or save the file as CSV UTF-8.");
    // DuckDB reads only these two other encodings, and Latin-1 text has no NUL.
    reading.options.set("encoding", ends?.head.includes("\0") ? "'utf-16'" : "'latin-1'");
    guessed = await guess();
  }
  if (typeof guessed === "string" && ends) checkLineEnds(reading, ends);
  const sample = await sampleOf(connection, reading);
  const before = reading.call();
  const body = findTable(reading, sample, typeof guessed === "string" ? undefined : guessed.map(({ name }) => name));
  if (sample.rows.length < 2 && body.length === 0 && reading.causes.length === 0) {
    const content = sample.rows.length === 0 ? "is empty" : "has only a header";
    reading.causes.push(`The file ${content}, so its columns have no types.`);
    reading.isEmpty = true;
  }
  if (reading.isFaulty || body.length === 0) return undefined;
  const described =
    typeof guessed !== "string" && reading.call() === before ? guessed : await reading.columns(connection);
  if (described === guessed && !badLine) reading.layout = { columns: described, isWhole: sample.isWhole };

  const lastLine = { line: 0, fields: ends?.lastLine.replaceAll('"', "").split(sample.delimiter) ?? [] };
  const totals = findTotals(sample.isWhole ? body.findLast(({ fields }) => fields.some(Boolean)) : lastLine, body);
  let rows = body.filter((row) => row !== totals?.row);
  const pinned = wordsOf(scan.options.get("types") ?? "").map(({ name }) => name);
  const nulls = wordsOf(scan.options.get("nullstr") ?? "").map(({ text }) => text);
  const cellsAt = (at: number) =>
    rows.flatMap(({ line, fields }: SampleRow) => {
      const raw = fields[at];
      return !raw || reading.nulls.has(raw) || (nulls.length > 0 && nulls.includes(literal(raw)))
        ? []
        : { line, raw, value: raw.trim() };
    });
  const all = described.map(({ name, type }, at) => columnOf(name, type, cellsAt(at)));
  const columns = all.filter(({ name }) => !pinned.includes(name.toLowerCase()));
  const labelled = totals && all[totals.at];
  if (labelled && !leavesOut(scan, labelled.name, totals.row.fields[totals.at] ?? "")) {
    const blank = all.filter((_, at) => !totals.row.fields[at]).map(({ name }) => name);
    leaveOutTotals(reading, totals.row, labelled.name, totals.row.fields[totals.at] ?? "", blank);
    if (labelled.holds !== "text") reading.conversions.set(labelled.name, identifier(labelled.name));
  }
  const texts = columns.filter(({ holds }) => holds === "text");
  const words = new Set(texts.flatMap(({ cells }) => cells.map(({ raw }) => raw)));
  for (const column of columns) checkOddValues(reading, column, words);
  checkNumbers(
    reading,
    columns.filter(({ holds }) => holds === "numbers"),
    sample.delimiter,
  );
  for (const column of columns)
    if (column.holds === "dates") await checkDates(connection, reading, column, scan.options);
  for (const column of texts) if (column.type === "VARCHAR") checkText(reading, column);
  if (!scan.dropsRows) rows = leaveOutEmptyRows(reading, rows);
  return { rows: rows.length, isExact: sample.isWhole && !scan.dropsRows };
}

/** Handles a value that is beyond the sample, and that DuckDB's error names. Returns whether there is one. */
function checkLateValue(reading: Reading, { failure = "", file }: Suspect): boolean {
  const [, line, name = "", value = ""] = NOT_CONVERTED.exec(failure) ?? [];
  if (!line || !failure.includes(file) || reading.nulls.has(value) || reading.conversions.has(name)) return false;
  reading.causes.push(
    `Column ${shown(name)} has ${shown(value)} on line ${line}, which does not fit the column's type.`,
  );
  if (MISSING.test(value) || SPREADSHEET_ERROR.test(value)) reading.nulls.add(value);
  else {
    reading.options.set("sample_size", "-1");
    reading.remarks.push("The call takes the types from all lines, and so may read that column as text.");
  }
  return true;
}

/** A call must lose no row and no value of the sample, and give a type to each column that it is meant to mend. */
async function tryCalls(
  connection: Connection,
  reading: Reading,
  expected: { rows: number; isExact: boolean } | undefined,
  readsAll: boolean,
) {
  const typed = [...reading.typed];
  const facts = typed.map(([name, count]) => {
    const column = identifier(name);
    return `count(${column}) >= ${count} and typeof(any_value(${column})) <> 'VARCHAR'`;
  });
  if (expected) facts.push(`count(*) ${expected.isExact ? "=" : ">="} ${expected.rows}`);
  const limit = readsAll || !expected || expected.isExact ? "" : ` limit ${expected.rows}`;
  for (const changed of [[], ...reading.alternatives.map(({ options }) => options)]) {
    const select = `select ${facts.join(" and ") || "true"}, count(columns(*))`;
    const [[holds] = []] = await queryRows(
      connection,
      `${select} from (from ${reading.trial(changed)}${expected ? limit : " limit 1"})`,
    );
    if (holds !== "true") return false;
  }
  return true;
}

/** Whether the scan is followed by the condition that hawser suggests for this row of totals. */
function leavesOut({ dropsRows = "" }: CsvScan, column: string, label: string): boolean {
  // The catalog writes a view's condition in brackets.
  const [, name, ...rest] = wordsOf(dropsRows).filter(({ word }) => word !== "(");
  const isTest =
    rest
      .slice(0, 3)
      .map(({ word }) => word)
      .join(" ") === "is distinct from";
  const isAlone = /^(\)|and|;|)$/.test(rest[4]?.word ?? "");
  return name?.name === column.toLowerCase() && isTest && rest[3]?.text === literal(label) && isAlone;
}
