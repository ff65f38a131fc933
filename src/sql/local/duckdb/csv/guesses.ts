// Asks DuckDB what it guesses about one file, and reports the lines that those guesses drop.
import type { Connection } from "@duckdb/node-bindings";
import { counted, shorten } from "../../../../core/words.js";
import { identifier, literal } from "../../../quote.js";
import { queryRows } from "../results.js";

type Options = ReadonlyMap<string, string>;

const MAX_LINE_SHOWN = 80;
const NONE = "(empty)";
/** The options with which the caller, and not the file, names the columns. */
const NAMING = ["columns", "names", "column_names"];
const GUESSES = "Delimiter, Quote, Comment, SkipRows, HasHeader, system.main.to_json(Columns), Prompt";

/** How a file begins. DuckDB applies its guess about the first file of a scan to the others. */
export interface FileStart {
  skip: number;
  header: boolean;
}

export interface CsvFindings {
  /** One message for each way in which lines do not become rows. */
  losses: string[];
  start?: FileStart;
}

export async function linesLostByGuess(connection: Connection, file: string, options: Options, inherited?: FileStart) {
  const sniff = `select ${GUESSES} from system.main.sniff_csv(${literal(file)}, force_match = false${listed(options)})`;
  const [[delimiter = "", quote, comment = NONE, skipRows, hasHeader, columns = "[]", prompt = ""] = []] =
    await queryRows(connection, sniff);
  const lines = linesOf(file, options);
  const start = { skip: Number(skipRows), header: hasHeader === "true" };
  const skipped = Math.max(start.skip, inherited?.skip ?? 0);
  const count = async (rows: string) => {
    const [[number, first = ""] = []] = await queryRows(connection, `select count(*), first(line) from ${rows}`);
    return { number: Number(number), first };
  };
  const messages: string[] = [];

  if (skipped > 0 && !options.has("skip")) {
    const { number, first } = await count(`(from ${lines} limit ${skipped}) where trim(line) <> ''`);
    const [reason, advice] =
      skipped > start.skip
        ? ["as it did in the first file", "To have each file guessed on its own, give read_csv union_by_name = true."]
        : [
            "because later lines have more fields",
            `To read all lines, give read_csv null_padding = true. If they are a title, give it skip = ${skipped}.`,
          ];
    const summary = `DuckDB skipped the first ${counted(skipped, "line")} of ${file}, ${reason}.`;
    if (number > 0) messages.push(`${summary} The first is ${shown(first)}. ${advice}`);
  }
  if (comment !== NONE && !options.has("comment")) {
    const { number, first } = await count(`${lines} where starts_with(ltrim(line), ${literal(comment)})`);
    const cost =
      number > 0 ? `skipped ${counted(number, "line")}, such as ${shown(first)}, and cut any other` : "cut each";
    messages.push(
      `DuckDB took ${comment} for the start of a comment in ${file}, so it ${cost} line at that sign. If it is data, give read_csv comment = ''. If not, give it comment = '${comment}'.`,
    );
  }
  if (quote === "'" && !options.has("quote")) {
    const joined = `(select concat_ws('', *columns(*)) as line ${prompt.replace(/;$/, "")}) where contains(line, chr(10))`;
    const { number } = await count(joined);
    if (number > 0)
      messages.push(
        `DuckDB took ' for a quote in ${file}, and so joined several lines into one in ${counted(number, "row")}. If it is an apostrophe, give read_csv quote = '"'. If not, give it quote = ''''.`,
      );
  }
  if ((start.header || inherited?.header) && !options.has("header") && NAMING.some((name) => options.has(name))) {
    const { first } = await count(`(from (from ${lines} offset ${skipped}) where trim(line) <> '' limit 1)`);
    const fields = first.split(delimiter).map(lettersOf);
    const names = (JSON.parse(columns) as { name: string }[]).map(({ name }) => lettersOf(name));
    if (!names.some((name) => name !== "" && fields.includes(name)))
      messages.push(
        `DuckDB skipped 1 line of ${file} as a header, though it names none of the columns: ${shown(first)}. If it is a row, set the option header to false. If not, set it to true.`,
      );
  }
  return { losses: messages, start };
}

/** Finds the lines that `ignore_errors` drops. It reads the files once more, using temporary tables in `connection`. */
export async function linesLostToErrors(connection: Connection, source: string, options: Options): Promise<string[]> {
  const scan = `system.main.read_csv(${source}, store_rejects = true${listed(options)})`;
  await queryRows(connection, `select count(columns(*)) from ${scan}`);
  const found = await queryRows(
    connection,
    `select file_path, count(distinct line), min(line), arg_min(error_message, line)
     from temp.reject_errors join temp.reject_scans using (scan_id, file_id) group by all order by all`,
  );
  await queryRows(connection, "drop table temp.reject_errors; drop table temp.reject_scans");
  return found.map(
    ([file, number, line, reason = ""]) =>
      `ignore_errors skips up to ${counted(Number(number), "line")} of ${file}, depending on the columns that are read. The first is line ${line}: ${shorten(reason.trim(), 2 * MAX_LINE_SHOWN)}. To list them in the table reject_errors, set store_rejects to true.`,
  );
}

/** The file as a table with the one column `line`. */
export function linesOf(file: string, options: Options): string {
  const kept = new Map([...options].filter(([name]) => name === "compression" || name === "encoding"));
  return `system.main.read_csv(${literal(file)}, auto_detect = false, columns = {line: 'VARCHAR'}, header = false, delim = '',
    quote = '', escape = '', strict_mode = false, ignore_errors = true, hive_partitioning = false${listed(kept)})`;
}

function listed(options: Options): string {
  return [...options].map(([name, value]) => `, ${identifier(name)} := ${value}`).join("");
}

function shown(line: string): string {
  return JSON.stringify(shorten(line, MAX_LINE_SHOWN));
}

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}
