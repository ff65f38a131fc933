// Finds dates that DuckDB reads as text, and dates whose order of day and month it has only guessed.
import type { Connection } from "@duckdb/node-bindings";
import { literal } from "../../../quote.js";
import { queryRows } from "../results.js";
import { damageTo, placeOf, type SampleColumn, textOfColumn } from "./columns.js";
import { ISO_DATE, SHORT_DATE } from "./forms.js";
import type { Reading } from "./reading.js";

const MAX_TRIED = 2000;
const MONTH_NAMES = ["%d M %Y", "%d-M-%y", "%d-M-%Y", "M %d, %Y", "M %d %Y"].flatMap((format) =>
  ["%b", "%B"].map((month) => format.replace("M", month)),
);

export async function checkDates(
  connection: Connection,
  reading: Reading,
  column: SampleColumn,
  given: ReadonlyMap<string, string>,
) {
  const { name, type, cells } = column;
  const first = cells.find(({ value }) => !ISO_DATE.test(value));
  const [, , sign, , year, time, seconds] = SHORT_DATE.exec(first?.value ?? "") ?? [];
  const option = time ? "timestampformat" : "dateformat";
  const cast = cells.some(({ value }) => value.includes(":")) ? "timestamp" : "date";
  if (!first && reading.conversions.has(name))
    reading.conversions.set(name, `${textOfColumn(reading, column)}::${cast}`);
  if (!first || (type !== "VARCHAR" && (!sign || given.has(option)))) return;

  const orders = year?.length === 4 ? ["%d %m %Y", "%m %d %Y"] : ["%d %m %y", "%m %d %y", "%y %m %d"];
  const clock = time ? ` %H:%M${seconds ? ":%S" : ""}` : "";
  const formats = sign ? orders.map((order) => order.replaceAll(" ", sign) + clock) : MONTH_NAMES;
  const values = [...new Set(cells.map(({ value }) => value))].slice(0, MAX_TRIED);
  const tried = await queryRows(
    connection,
    `select ${formats.map((format) => `first(v) filter (try_strptime(v, '${format}') is null), try_strptime(${literal(first.value)}, '${format}')::date`)}
     from unnest([${values.map(literal)}]) t(v)`,
  );
  const outcomes = formats.map((format, at) => ({ format, misfit: tried[0]?.[2 * at], date: tried[0]?.[2 * at + 1] }));
  const [best, ...others] = outcomes.filter(({ misfit }) => misfit === "null").slice(0, sign ? undefined : 1);
  if (!best) {
    const misfit = outcomes.find(({ date }) => date !== "null")?.misfit;
    const cell = cells.find(({ value }) => value === misfit) ?? first;
    if (type !== "VARCHAR") return;
    reading.addCause(
      `${placeOf(column, cell)}. No one format fits all of its dates, so they are read as text.`,
      damageTo("type", column, cell),
    );
    reading.isFaulty = true;
    return;
  }
  if (others.length === 0 && (type !== "VARCHAR" || column.odd.length > 0) && sign && !reading.conversions.has(name))
    return;
  const problem =
    others.length > 0 ? "and no date in it shows the order of day and month" : "so its dates are read as text";
  reading.addCause(
    `${placeOf(column, first)}, ${problem}.`,
    type === "VARCHAR" ? damageTo("type", column, first) : { to: "values", column: name },
  );
  reading.typed.set(name, cells.length);
  if (others.length > 0) reading.remarks.push(`The call takes ${first.value} for ${best.date}.`);
  const chosen = reading.options.get(option);
  if (reading.conversions.has(name) || (chosen && chosen !== literal(best.format)))
    reading.conversions.set(name, `strptime(${textOfColumn(reading, column)}, '${best.format}')::${cast}`);
  else if (!chosen) {
    reading.options.set(option, literal(best.format));
    for (const { format, date } of others)
      reading.alternatives.push({ meaning: `${first.value} means ${date}`, options: [[option, literal(format)]] });
  }
}
