// What DuckDB's common tests and functions of text give for known operands.

/** A text, `null` for SQL's NULL, or `undefined` if the value is not known. */
export type KnownText = string | null | undefined;

/** These two limits bound the time that matching a pattern takes. */
const MAX_WILDCARDS = 3;
const MAX_MATCHED_CHARACTERS = 100;
/** JavaScript and DuckDB agree on such a regular expression, and it matches quickly. */
const SIMPLE_REGEX = /^\^?(\.\*)?(\([\w :|]+\)|[\w :|]+)(\.\*)?\$?$/;

const EDITS = new Map<string, (text: string) => string>([
  ["lower", (text) => text.toLowerCase()],
  ["upper", (text) => text.toUpperCase()],
  ["trim", (text) => text.replace(/^ +| +$/g, "")],
  ["ltrim", (text) => text.replace(/^ +/, "")],
  ["rtrim", (text) => text.replace(/ +$/, "")],
]);

/** `operator` has a space between its words and between its signs. */
export function resultOfTest(operator: string, left: KnownText, operands: KnownText[]): boolean | null | undefined {
  const [right] = operands;
  if (left === undefined) return undefined;
  if (operator.endsWith("null")) return (left === null) !== operator.includes("not");
  if (operator.startsWith("is")) return right === undefined ? undefined : (left === right) === operator.includes("not");
  if (left === null) return null;
  const isNegated = /^(not|!|<)/.test(operator);
  if (!/like|similar|~/.test(operator)) {
    if (operands.includes(left)) return !isNegated;
    if (operands.includes(undefined)) return undefined;
    return operands.includes(null) ? null : isNegated;
  }
  if (typeof right !== "string") return right;
  const isMatch = operator.endsWith("like")
    ? isLike(left, right, operator.endsWith("ilike"))
    : matches(left, right, true);
  return isMatch === undefined ? undefined : isMatch !== isNegated;
}

export function resultOfCall(name: string, values: KnownText[]): KnownText | boolean {
  if (name === "coalesce" || name === "ifnull") return values.find((value) => value !== null);
  const [text, second, third] = values;
  if (!values.every((value) => typeof value === "string") || typeof text !== "string" || isLong(text)) return undefined;
  if (typeof second !== "string") return EDITS.get(name)?.(text);
  if (name === "regexp_matches" || name === "regexp_full_match") {
    if (third !== undefined && third !== "i") return undefined;
    return matches(text, `${third ? "(?i)" : ""}${second}`, name === "regexp_full_match");
  }
  if (/^substr(ing)?$/.test(name) && second === "1" && Number(third) >= 0) return text.slice(0, Number(third));
  if (third !== undefined) return undefined;
  if (name === "left" && Number(second) >= 0) return text.slice(0, Number(second));
  if (name === "contains") return text.includes(second);
  if (name === "starts_with" || name === "prefix") return text.startsWith(second);
  return name === "ends_with" || name === "suffix" ? text.endsWith(second) : undefined;
}

const isLong = (text: string): boolean => text.length > MAX_MATCHED_CHARACTERS;

function isLike(text: string, pattern: string, ignoresCase: boolean): boolean | undefined {
  if (isLong(text) || isLong(pattern) || pattern.split("%").length > MAX_WILDCARDS + 1) return undefined;
  const escaped = pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`^${escaped.replaceAll("%", ".*").replaceAll("_", ".")}$`, ignoresCase ? "is" : "s").test(text);
}

function matches(text: string, pattern: string, isWhole: boolean): boolean | undefined {
  const source = pattern.replace(/^\(\?i\)/, "");
  if (isLong(text) || isLong(source) || !SIMPLE_REGEX.test(source)) return undefined;
  return new RegExp(isWhole ? `^(?:${source})$` : source, source === pattern ? "" : "i").test(text);
}
