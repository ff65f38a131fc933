import { inspect, types } from "node:util";
import { HawserError } from "./errors.js";
import { either, hint } from "./words.js";

/** Says what a value is without showing any text, which may be a secret. */
export function invalid(name: string, expected: string, value: unknown): HawserError {
  const shown = typeof value === "number" || typeof value === "boolean" || value == null;
  const got = shown ? inspect(value) : Array.isArray(value) ? "an array" : `a value of type ${typeof value}`;
  return new HawserError("INVALID_OPTION", `${name} must be ${expected}, but is ${got}.`);
}

export function checkNames(what: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw invalid(`The ${what}s`, "an object", options);
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || known.includes(name)) continue;
    throw new HawserError("INVALID_OPTION", `Unknown ${what} ${name}. ${hint(name, known)}`);
  }
}

export function timeout(name: string, value: unknown, fallback: number): number {
  if (value === undefined) return fallback;
  if (typeof value === "number" && value > 0) return value;
  throw invalid(name, "a number of milliseconds above 0, or Infinity", value);
}

export function period(name: string, value: unknown, fallback: number): number {
  if (value === undefined) return fallback;
  if (typeof value === "number" && value >= 0 && value < Infinity) return value;
  throw invalid(name, "a finite number of milliseconds, 0 or more", value);
}

export function byteCount(name: string, value: unknown, fallback: number, most = Infinity): number {
  return value === undefined ? fallback : wholeNumber(name, value, 0, most);
}

/** The first choice is the default. */
export function oneOf<const T>(name: string, value: unknown, choices: readonly [T, ...T[]]): T {
  if (value === undefined) return choices[0];
  if (choices.includes(value as T)) return value as T;
  const allowed = either(choices.map((choice) => JSON.stringify(choice)));
  throw new HawserError("INVALID_OPTION", `${name} must be ${allowed}, but is ${inspect(value, { depth: 0 })}.`);
}

export function callback<T>(name: string, value: T): T {
  if (value === undefined || typeof value === "function") return value;
  throw invalid(name, "a function", value);
}

/** Text on its way to the kernel, where a NUL would end it early. */
export function systemText(name: string, value: unknown): string {
  if (typeof value !== "string") throw invalid(name, "a string", value);
  const nul = value.indexOf("\0");
  if (nul < 0) return value;
  throw new HawserError("INVALID_OPTION", `${name} has a NUL character at index ${nul}. Pass such data on stdin.`);
}

export function wholeNumber(name: string, value: unknown, least: number, most: number): number {
  if (typeof value === "number" && value >= least && value <= most && Math.floor(value) === value) return value;
  throw invalid(name, `a whole number from ${least} to ${most}`, value);
}

export function abortSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal === undefined || typeof signal?.addEventListener === "function") return signal;
  throw invalid("signal", "an AbortSignal", signal);
}

export function pattern(name: string, value: unknown): string | RegExp {
  if ((typeof value === "string" && value !== "") || types.isRegExp(value)) return value;
  throw invalid(name, "a RegExp, or a string that is not empty", value);
}

export function terminalSize(name: string, size: { columns: number; rows: number }): { columns: number; rows: number } {
  checkNames(`${name} field`, size, ["columns", "rows"]);
  return {
    columns: wholeNumber(`${name}.columns`, size.columns, 2, 1000),
    rows: wholeNumber(`${name}.rows`, size.rows, 1, 1000),
  };
}
