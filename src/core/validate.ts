// Checks options and stored records against the rules of `rules.ts`. In each function, `name` is the option's name.

import { inspect } from "node:util";
import { HawserError } from "./errors.js";
import * as is from "./rules.js";
import { MAX_PATTERN_CHARACTERS } from "./size-limits.js";
import { hint } from "./words.js";

/** Returns `value` if the rule accepts it, and otherwise throws `INVALID_OPTION`. */
export function checked<T>(name: string, value: T, rule: is.Rule): T {
  if (rule.accepts(value)) return value;
  throw invalid(name, rule.expected, value);
}

/** The error for a wrong option. It never quotes a string, because that may be a secret. */
export function invalid(name: string, expected: string, value: unknown): HawserError {
  const isSafeToShow = typeof value === "number" || typeof value === "boolean" || value == null;
  const got = isSafeToShow ? inspect(value) : Array.isArray(value) ? "an array" : `a value of type ${typeof value}`;
  return new HawserError("INVALID_OPTION", `${name} must be ${expected}, but is ${got}.`);
}

/** Parses stored JSON, and returns the record or a phrase that says what is wrong. A missing field gets no default. */
export function parseRecord<T>(json: string, fields: is.Fields<T>): T | string {
  let record: object;
  try {
    record = JSON.parse(json);
  } catch {
    return "it is not JSON";
  }
  if (!is.object.accepts(record)) return "it is not an object";
  const name = is.wrongField(record, fields);
  if (name === undefined) return record as T;
  return name in record ? `its field ${name} is not valid` : `it lacks the field ${name}`;
}

/** Refuses an object that has a key outside `known`. `noun` says what the keys are, such as "option". */
export function checkNames(noun: string, options: unknown, known: readonly string[]): void {
  for (const [name, value] of Object.entries(checked(`The ${noun}s`, options as object, is.object))) {
    if (value === undefined || known.includes(name)) continue;
    throw new HawserError("INVALID_OPTION", `Unknown ${noun} ${name}. ${hint(name, known)}`);
  }
}

export function timeout(name: string, value: unknown, fallback: number): number {
  return value === undefined ? fallback : checked(name, value as number, is.timeout);
}

export function period(name: string, value: unknown, fallback: number): number {
  return value === undefined ? fallback : checked(name, value as number, is.period);
}

export function byteCount(name: string, value: unknown, fallback: number, max = Infinity): number {
  return value === undefined ? fallback : wholeNumber(name, value, 0, max);
}

export function wholeNumber(name: string, value: unknown, min: number, max: number): number {
  const isInRange = (count: number) => count >= min && count <= max && Math.floor(count) === count;
  return checked(name, value as number, is.numberWhere(`a whole number from ${min} to ${max}`, isInRange));
}

/** The first choice is the default. */
export function oneOf<const T>(name: string, value: unknown, choices: readonly [T, ...T[]]): T {
  if (value === undefined) return choices[0];
  if (choices.includes(value as T)) return value as T;
  const { expected } = is.among(choices);
  throw new HawserError("INVALID_OPTION", `${name} must be ${expected}, but is ${inspect(value, { depth: 0 })}.`);
}

export function callback<T>(name: string, value: T): T {
  return value === undefined ? value : checked(name, value, is.callable);
}

export function abortSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  return signal === undefined ? signal : checked("signal", signal, is.signal);
}

export function pattern(name: string, value: unknown): string | RegExp {
  return checked(name, value as string | RegExp, is.pattern);
}

/** Checks text that will be passed to the kernel, where a NUL character would cut it short. */
export function systemText(name: string, value: unknown): string {
  const text = checked(name, value as string, is.string);
  const nul = text.indexOf("\0");
  if (nul < 0) return text;
  throw new HawserError("INVALID_OPTION", `${name} has a NUL character at index ${nul}. Pass such data on stdin.`);
}

export function terminalSize(name: string, size: { columns: number; rows: number }): { columns: number; rows: number } {
  checkNames(`${name} field`, size, ["columns", "rows"]);
  return {
    columns: wholeNumber(`${name}.columns`, size.columns, 2, 1000),
    rows: wholeNumber(`${name}.rows`, size.rows, 1, 1000),
  };
}

const MAX_PATTERN_PROPERTIES = 64;

/** Makes a RegExp from a client's text. Throws for one that is not valid, or would take long even to read. */
export function regExpFrom(source: string, flags: string | undefined): RegExp {
  const text = String(source);
  if (text.length > MAX_PATTERN_CHARACTERS)
    throw new Error(`A regular expression may have ${MAX_PATTERN_CHARACTERS} characters at most`);
  if (text.split(/\\p\{/i).length - 1 > MAX_PATTERN_PROPERTIES)
    throw new Error(`A regular expression may have ${MAX_PATTERN_PROPERTIES} Unicode properties at most`);
  return new RegExp(text, flags);
}
