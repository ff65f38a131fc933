// Finds numbers that are written in another way than DuckDB expects.
import { literal } from "../../../quote.js";
import { damageTo, placeOf, type SampleColumn, textOfColumn } from "./columns.js";
import {
  areSerialDates,
  bare,
  COMMA_STYLES,
  DATE_NAME,
  mayBeGrouped,
  type NumberStyle,
  PLAIN,
  POINT_STYLES,
  STYLES,
  UNITS,
} from "./forms.js";
import type { Reading } from "./reading.js";

const WIDE_DIGITS = "０１２３４５６７８９．，－";

export function checkNumbers(reading: Reading, columns: SampleColumn[], delimiter: string): void {
  const { options, causes } = reading;
  const isChosen = options.has("decimal_separator") || options.has("thousands");
  const preferred = delimiter === ";" ? [PLAIN, ...COMMA_STYLES, ...POINT_STYLES.slice(1)] : STYLES;
  const fitting = new Map(columns.map((column) => [column, stylesOf(column, preferred)]));
  const shared = preferred.filter((style) => [...fitting.values()].every((styles) => styles.includes(style)));
  const [common] = shared;
  const byOptions = common !== undefined && common.thousands !== " " && !isChosen;
  const other = shared.find(({ decimal }) => decimal !== common?.decimal);
  for (const column of columns) {
    const values = column.cells.map(({ value }) => value);
    const style = common ?? fitting.get(column)?.[0];
    const isText = column.type === "VARCHAR";
    const odd = column.cells.find(({ value }) => !PLAIN.pattern.test(value));
    const pointed = column.cells.find(({ value }) => value.includes("."));
    if (isText && odd) {
      reading.addCause(`${placeOf(column, odd)}, so its numbers are read as text.`, damageTo("type", column, odd));
      reading.typed.set(column.name, values.length);
      if (!style) {
        causes.push("They do not all use the same decimal sign.");
        reading.isFaulty = true;
        continue;
      }
      const isBare = values.every((value) => value === bare(value));
      if (byOptions && isBare && !reading.conversions.has(column.name)) {
        for (const option of optionsOf(style)) options.set(...option);
        if (other && reading.alternatives.length === 0) offer(reading, odd.value, other);
      } else {
        convert(reading, column, style);
        if (fitting.get(column)?.some(({ decimal }) => decimal !== style.decimal) && (other || !common))
          reading.remarks.push(
            `The call takes "${style.decimal}" for the decimal sign in ${odd.value}, which the file leaves open.`,
          );
      }
    } else if (reading.conversions.has(column.name)) convert(reading, column, style ?? PLAIN);
    else if (!isChosen && pointed && mayBeGrouped(values)) {
      if (style?.decimal === ",") {
        reading.addCause(
          `${placeOf(column, pointed)}, which is read as a fraction, though the file has decimal commas.`,
          { to: "values", column: column.name },
        );
        if (byOptions) for (const option of optionsOf(style)) options.set(...option);
        else convert(reading, column, style);
      } else if (other && (delimiter !== "," || values.some((value) => !value.includes(".")))) {
        causes.push(
          `${placeOf(column, pointed)}, which is read as a fraction, but the point may stand between thousands.`,
        );
        // Where commas separate the fields, a point is nearly always the decimal sign.
        if (delimiter === ";") reading.damages.push({ to: "values", column: column.name });
        options.set("decimal_separator", "'.'");
        if (reading.alternatives.length === 0) offer(reading, pointed.value, other);
      }
    } else if (column.cells[0] && DATE_NAME.test(column.name) && areSerialDates(values)) {
      causes.push(`${placeOf(column, column.cells[0])}, which may be a date as a spreadsheet counts it.`);
      reading.conversions.set(column.name, `date '1899-12-30' + ${textOfColumn(reading, column)}::integer`);
    }
  }
}

function stylesOf({ cells }: SampleColumn, styles: NumberStyle[]): NumberStyle[] {
  const values = cells.map(({ value }) => bare(value));
  return styles.filter(({ pattern }) => values.every((value) => pattern.test(value)));
}

function optionsOf({ decimal, thousands }: NumberStyle): [string, string][] {
  const options: [string, string][] = decimal === "," ? [["decimal_separator", "','"]] : [];
  return thousands ? [...options, ["thousands", literal(thousands)]] : options;
}

function offer(reading: Reading, value: string, style: NumberStyle): void {
  const meaning = `${value} means ${value.replace(style.thousands, "").replace(",", ".")}`;
  const options: [string, string][] = [
    ["decimal_separator", literal(style.decimal)],
    ["thousands", literal(style.thousands)],
  ];
  reading.alternatives.push({ meaning, options });
}

/** DuckDB has no option for units, wide digits or a no-break space, so the call converts the text. */
function convert(reading: Reading, column: SampleColumn, { decimal, thousands }: NumberStyle): void {
  const has = (pattern: RegExp) => column.cells.some(({ value }) => value.search(pattern) >= 0);
  let text = textOfColumn(reading, column);
  if (has(/[０-９]/)) text = `translate(${text}, '${WIDE_DIGITS}', '${WIDE_DIGITS.normalize("NFKC")}')`;
  const units = new Set(column.cells.flatMap(({ value }) => value.match(UNITS) ?? []).map((unit) => unit.trim()));
  if (units.size > 1) {
    reading.causes.push(`They have different units: ${[...units].join(" and ")}.`);
    reading.isFaulty = true;
  }
  const dropped = [...units, thousands.trim(), has(/\s/) ? "\\pZ" : ""].join("");
  if (dropped) text = `regexp_replace(${text}, ${literal(`[${dropped}]`)}, '', 'g')`;
  if (decimal === ",") text = `replace(${text}, ',', '.')`;
  reading.conversions.set(column.name, `${text}::double`);
}
