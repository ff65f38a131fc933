// Copies the sheets that a statement reads to files in the helper's folder, which last as long as the statement.
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readSheet } from "read-excel-file/universal";
import { HawserError, messageOf } from "../../../../core/errors.js";
import { removeFolder } from "../../../../core/remove.js";
import { identifier, literal } from "../../../quote.js";
import type { EngineStatement } from "../../helper/engine.js";
import type { Misread } from "../csv/damage.js";
import { Reliance, WrongAnswerError } from "../csv/reliance.js";
import { statementError } from "../errors.js";
import { interruptible } from "../execute.js";
import type { DuckdbInstance } from "../instance.js";
import { type Word, wordsOf } from "../references.js";
import { queryRows } from "../results.js";
import { MAX_FILE_BYTES, tooLargeError, unpacked } from "./archive.js";
import { lacksExtension } from "./extension.js";
import { callOf, correctEarlyDates, type SheetCell, type SheetTable, tableOf } from "./table.js";
import { type SheetRequest, sheetsIn } from "./uses.js";

const MAX_SHEETS_NAMED = 20;
const ADVICE = `Without DuckDB's excel extension, hawser reads a workbook as 'book.xlsx' or read_xlsx('book.xlsx', sheet = 'Name'), with the options sheet, range, header, all_varchar and ignore_errors, all as plain values. A view, a macro, PREPARE and COPY FROM cannot name one: use CREATE TABLE … AS or INSERT … FROM. To write for Excel, write CSV.`;

export type WorkbookStatement = Pick<EngineStatement, "sql" | "signal"> &
  Partial<Pick<EngineStatement, "output">> & { stores: boolean };

export async function withCopies<T>(
  instance: DuckdbInstance,
  { sql, signal, output, stores }: WorkbookStatement,
  run: (sql: string) => Promise<T>,
): Promise<T> {
  const words = wordsOf(sql);
  const uses = cannotUseCopy(words) ? [] : sheetsIn(words);
  const folder = uses.length > 0 ? mkdtempSync(join(instance.folder, "sheets-")) : undefined;
  const misreads: Misread[] = [];
  let text = sql;
  try {
    for (const [at, { request, start, end, alias }] of uses.toReversed().entries()) {
      const table = await tableIn(request, await bytesOf(instance, request.file, signal));
      for (const misread of table.misreads)
        misreads.push({ ...misread, message: `${request.file}: ${misread.message}` });
      const scan = copy(table, join(folder ?? "", `${at}.csv`));
      text = `${text.slice(0, start)}(from ${scan})${alias ? ` as ${identifier(alias)}` : ""}${text.slice(end)}`;
    }
    await new Reliance([sql], stores).refuseIfWrong(misreads);
    const outcome = await run(text);
    for (const { message } of misreads) output?.warn({ code: "FILE_MISREAD", message });
    return outcome;
  } catch (thrown) {
    const error = statementError(thrown, signal.aborted);
    // DuckDB's excerpt of the statement would show the copy.
    const [first = "", ...rest] = (folder ? error.message.replace(/\n+LINE \d+: .*/s, "") : error.message).split("\n");
    const needsExtension = error.serverCode !== undefined && (await lacksExtension(instance, text).catch(() => false));
    const named = thrown instanceof WrongAnswerError ? thrown.misreads : [];
    const warnings = misreads.filter((misread) => !named.includes(misread)).map(({ message }) => message);
    error.message = (needsExtension ? [ADVICE, first, ...rest] : [first, ...warnings, ...rest]).join("\n");
    throw error;
  } finally {
    if (folder) await removeFolder(folder);
  }
}

/** A definition would outlive the copy, and COPY FROM takes only a file's name. */
function cannotUseCopy(words: Word[]): boolean {
  const start = words
    .slice(0, 6)
    .map(({ word }) => word)
    .join(" ");
  return /^(prepare|copy [^(]|create (or replace )?(temp\w* )?(recursive )?(view|macro|function))/.test(start);
}

/** DuckDB reads the file, so that its limits on files apply to workbooks too. */
async function bytesOf(instance: DuckdbInstance, file: string, signal: AbortSignal): Promise<Buffer> {
  const connection = await instance.connect();
  const select = (list: string) =>
    interruptible(connection, signal, () =>
      queryRows(connection, `select ${list} from system.main.read_blob(${literal(file)})`),
    );
  try {
    const sizes = await select("size");
    if (sizes.length !== 1) {
      const problem =
        sizes.length === 0
          ? "There is no such file."
          : "It matches several files. Name each one, and join them with UNION ALL BY NAME.";
      throw new HawserError("QUERY_FAILED", `hawser cannot read the workbook ${file}. ${problem}`);
    }
    if (Number(sizes[0]) > MAX_FILE_BYTES) throw tooLargeError(file, `is larger than ${MAX_FILE_BYTES >> 20} MiB`);
    return Buffer.from(Number(sizes[0]) > 0 ? String(await select("system.main.to_base64(content)")) : "", "base64");
  } finally {
    instance.disconnect(connection);
  }
}

async function tableIn(request: SheetRequest, bytes: Buffer): Promise<SheetTable> {
  try {
    const { zip, countsFrom1904 } = unpacked(request.file, bytes);
    const archive = new Blob([zip]);
    const read = (sheet: string) => readSheet(archive, sheet, { trim: false });
    // The library lists the sheets only in its error for one that is missing. No sheet's name has brackets.
    const names = await read("[]").then(
      () => [],
      (error: { sheets?: string[] }) => error.sheets ?? Promise.reject(error),
    );
    const listed = names.slice(0, MAX_SHEETS_NAMED).map(literal).join(", ");
    const name = names.find((name) => name.toLowerCase() === (request.sheet ?? name).toLowerCase());
    if (name === undefined) throw new Error(`it has no sheet ${literal(request.sheet ?? "")}, only ${listed}`);
    const others = request.sheet === undefined && names.length > 1;
    const choice = `Only the first of the sheets ${listed} is read. To choose: ${callOf({ ...request, sheet: names[1] ?? name })}`;
    const cells = (await read(name)) as SheetCell[][];
    if (others && cells.length === 0) throw new Error(`the sheet is empty. ${choice}`);
    correctEarlyDates(cells, countsFrom1904);
    const table = tableOf(cells, request);
    if (others) table.misreads.push({ message: choice, damages: [], files: [request.file] });
    return table;
  } catch (cause) {
    if (cause instanceof HawserError) throw cause;
    throw new HawserError("QUERY_FAILED", `hawser cannot read the workbook ${request.file}: ${messageOf(cause)}.`, {
      cause,
    });
  }
}

/** Writes the table to `path`, and returns the call that reads it back. */
function copy({ columns, rows }: SheetTable, path: string): string {
  const field = (value: string | null) => (value === null ? "" : `"${value.replaceAll('"', '""')}"`);
  writeFileSync(path, rows.map((row) => `${row.map(field).join()}\n`).join(""));
  const types = columns.map(({ name, type }) => `${literal(name)}: '${type}'`);
  return `system.main.read_csv(${literal(path)}, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\\n', hive_partitioning = false, columns = {${types}})`;
}
