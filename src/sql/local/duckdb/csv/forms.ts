// The ways in which people write numbers, dates and missing values.

/** A column with more distinct values is taken to hold free text, and shorter values to be codes. */
const MAX_LABELS = 50;
const MIN_LABEL_LENGTH = 3;

export interface NumberStyle {
  decimal: "." | ",";
  /** The sign between thousands. A space stands for every kind of space. */
  thousands: string;
  pattern: RegExp;
}

function style(decimal: "." | ",", thousands: string): NumberStyle {
  const grouped = thousands && `|[1-9]\\d{0,2}(${thousands === " " ? "\\s" : `[${thousands}]`}\\d{3})+`;
  return {
    decimal,
    thousands,
    pattern: new RegExp(`^[-+]?(\\d+${grouped}|(?=.\\d))([${decimal}]\\d+)?(e[-+]?\\d+)?$`, "i"),
  };
}

export const PLAIN = style(".", "");
export const POINT_STYLES = [PLAIN, style(".", ","), style(".", " "), style(".", "'")];
export const COMMA_STYLES = [style(",", ""), style(",", "."), style(",", " ")];
export const STYLES = [...POINT_STYLES, ...COMMA_STYLES];

/** The signs around an amount. The pattern means the same to DuckDB. */
export const UNITS = /^[$€£¥] ?| ?[$€£¥%]$/g;
export const MISSING = /^(#?n\/?a|n\.a\.|null|none|nil|\\N|[-–—?.]+|missing|unknown|tbd)$/i;
export const SPREADSHEET_ERROR = /^#[A-Z/0]+[!?]$/;
export const TOTAL = /^((grand |sub)?totals?|sum|summe|gesamt|totale|totaal):?$/i;
export const ISO_DATE = /^\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?$/;
/** A date whose order of day, month and year shows only in the size of the numbers. */
export const SHORT_DATE = /^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)( \d\d?:\d\d(:\d\d)?)?$/;
export const NAMED_MONTH = /^(\d\d?[ -][a-z]{3,9}[ -]\d{2,4}|[a-z]{3,9} \d\d?,? \d{4})$/i;
export const DATE_NAME = /(^|[\W_])(date|datum)($|[\W_])/i;

/** The value without its unit, and with ordinary digits for full-width ones. */
export function bare(value: string): string {
  return value.normalize("NFKC").replace(UNITS, "");
}

export function isNumber(value: string): boolean {
  const digits = /\p{Nd}/u.test(value) ? bare(value) : "";
  return digits !== "" && STYLES.some(({ pattern }) => pattern.test(digits));
}

export function isDate(value: string): boolean {
  return ISO_DATE.test(value) || SHORT_DATE.test(value) || NAMED_MONTH.test(value);
}

/** Whether each point in these numbers could stand between thousands, as in 1.234. */
export function mayBeGrouped(values: string[]): boolean {
  return (
    values.some((value) => value.includes(".")) && values.every((value) => /^-?(0|[1-9]\d{0,2}(\.\d{3})?)$/.test(value))
  );
}

/** Whether a spreadsheet's count of days would put each of these numbers between 1954 and 2064. */
export function areSerialDates(values: string[]): boolean {
  return values.every((value) => /^[2-5]\d{4}$/.test(value));
}

/** Pairs each label with the usual spelling, if they differ only in letter case, letter width or a final period. */
export function otherSpellings(values: string[]): [other: string, usual: string][] {
  const counts = new Map<string, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  if (counts.size > MAX_LABELS) return [];
  const tidy = (label: string) => label.normalize("NFKC").replace(/\.$/, "");
  // Between two that are equally common, the usual one is tidy and not in capitals.
  const rank = ([label, count]: [string, number]) =>
    2 * count + Number(label === tidy(label) && label !== label.toUpperCase());
  const usual = new Map<string, string>();
  const pairs: [string, string][] = [];
  for (const [label] of [...counts].sort((a, b) => rank(b) - rank(a))) {
    const key = tidy(label).toLowerCase();
    const known = usual.get(key);
    if (known === undefined) usual.set(key, label);
    else if (key.length >= MIN_LABEL_LENGTH) pairs.push([label, known]);
  }
  return pairs;
}
