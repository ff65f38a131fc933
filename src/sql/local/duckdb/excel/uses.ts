// Finds the sheets that a statement reads.
import { basename } from "node:path";
import { HawserError } from "../../../../core/errors.js";
import { dottedName, type Invocation, invocationAt, tablePositions, textOf } from "../csv/scans.js";
import { unquoted, type Word } from "../references.js";

const WORKBOOK = /\.xls[xm]$/i;
const OTHER_SPREADSHEET = /\.(xlsb?|ods|numbers)$/i;
const AFTER_TABLE =
  /^(where|group|having|window|qualify|order|limit|offset|union|except|intersect|select|join|inner|left|right|full|cross|natural|positional|asof|anti|semi|on|using|tablesample|pivot|unpivot|returning|when)$/;
const SWITCHES = ["header", "all_varchar", "ignore_errors"];

/** The options have the names and meanings of those of DuckDB's own `read_xlsx`. */
export interface SheetRequest {
  file: string;
  sheet?: string;
  range?: string;
  header?: boolean;
  all_varchar?: boolean;
  ignore_errors?: boolean;
}

export interface SheetUse {
  request: SheetRequest;
  /** The part of the text that names the sheet. */
  start: number;
  end: number;
  /** The name that DuckDB would give the table, unless the statement gives one. */
  alias: string | undefined;
}

export function sheetsIn(words: Word[]): SheetUse[] {
  return tablePositions(words).flatMap((at) => {
    const call = words[at]?.name === "read_xlsx" ? invocationAt(words, at) : undefined;
    const parts = dottedName(words, at);
    const request = call ? requestOf(call) : { file: parts.join(".") };
    // Without quotes, `a.ods` is more likely a table in a schema.
    if (!request || (!call && words[at]?.kind !== "quoted" && !WORKBOOK.test(request.file))) return [];
    if (OTHER_SPREADSHEET.test(request.file) && (call || parts.length === 1)) throw otherFormatError(request.file);
    if (!call && !WORKBOOK.test(request.file)) return [];
    const after = call?.end ?? at + 2 * parts.length - 1;
    const next = words[after];
    const isNamed = next !== undefined && next.kind !== "sign" && !AFTER_TABLE.test(next.word);
    const takesAlias = /^(from|join|using|,)$/.test(words[at - 1]?.word ?? "");
    const alias = call ? "read_xlsx" : basename(request.file).split(".")[0];
    return {
      request,
      start: words[at]?.start ?? 0,
      end: words[after - 1]?.end ?? 0,
      alias: takesAlias && !isNamed ? alias : undefined,
    };
  });
}

/** Returns `undefined` for a call that only DuckDB's extension could run. */
function requestOf({ positional, named }: Invocation): SheetRequest | undefined {
  const text = ([only, second]: Word[] = []) => (only?.kind === "quoted" && !second ? unquoted(only.text) : undefined);
  const file = text(positional[0]);
  if (file === undefined || positional.length > 1) return undefined;
  const request: SheetRequest = { file };
  for (const [name, value] of named) {
    const isSwitch = SWITCHES.includes(name) && /^(true|false)$/i.test(textOf(value));
    if (!isSwitch && !(/^(sheet|range)$/.test(name) && text(value) !== undefined)) return undefined;
    Object.assign(request, { [name]: isSwitch ? value[0]?.word === "true" : text(value) });
  }
  return request;
}

export function otherFormatError(file: string): HawserError {
  const advice =
    "Open it in a spreadsheet program, and save it as an Excel workbook (.xlsx) with no password, or as CSV.";
  return new HawserError(
    "QUERY_FAILED",
    `${file} is not in the .xlsx format, the only kind of workbook that hawser reads. ${advice}`,
  );
}
