import type { Value } from "../types.js";
import type { Fit, Storage } from "./fit.js";

const BITS = { TINYINT: 8n, SMALLINT: 16n, INTEGER: 32n, BIGINT: 64n, HUGEINT: 128n };
const RANGES = new Map<string, [bigint, bigint]>(
  Object.entries(BITS).flatMap(([name, bits]): [string, [bigint, bigint]][] => [
    [name, [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n]],
    [`U${name}`, [0n, 2n ** bits - 1n]],
  ]),
);
const LONG_INTEGER = /^-?[1-9]\d{15,}$/;
const SPECIAL_FLOATS = new Set<Value>(["NaN", "Infinity", "-Infinity", "-0"]);
const DECIMAL = /^-?\d+(\.\d+)?$/;
const MAX_DIGITS = 38;
/** For a decimal that has no declared scale, and no value to show one. */
const UNKNOWN_SCALE = 9;

/** For integers and floats. With no `declared` type the values decide, and may turn out to be text. */
export class NumberFit implements Fit {
  readonly #declared: string | undefined;
  #least: number | bigint = 0;
  #most: number | bigint = 0;
  readonly #seen = { integer: false, long: false, float: false, text: false };

  constructor(declared: string | undefined) {
    this.#declared = declared;
  }

  see(values: readonly Value[]): void {
    const seen = this.#seen;
    for (const value of values) {
      if (value === null) continue;
      if (typeof value === "number") {
        if (Number.isSafeInteger(value)) this.#include(value);
        else seen.float = true;
      } else if (SPECIAL_FLOATS.has(value)) seen.float = true;
      else if (typeof value === "string" && LONG_INTEGER.test(value) && !Number.isSafeInteger(Number(value))) {
        seen.long = true;
        this.#include(BigInt(value));
      } else seen.text = true;
    }
  }

  settle(): Storage {
    const declared = this.#declared;
    const type = this.#type();
    const isMixed = type === "VARCHAR" && (this.#seen.integer || this.#seen.float);
    const insteadOf = type === declared ? undefined : (declared ?? (isMixed ? "a type of number" : undefined));
    return { type, readAs: ["BIGINT", "INTEGER", "DOUBLE"].includes(type) ? type : undefined, insteadOf };
  }

  #include(value: number | bigint): void {
    this.#seen.integer = true;
    if (value < this.#least) this.#least = value;
    else if (value > this.#most) this.#most = value;
  }

  #type(): string {
    const declared = this.#declared;
    const { integer, long, float, text } = this.#seen;
    if (text) return "VARCHAR";
    if (declared === "FLOAT" || declared === "DOUBLE") return long ? "VARCHAR" : declared;
    if (float) return long ? "VARCHAR" : "DOUBLE";
    if (!integer) return declared ?? "VARCHAR";
    const holds = (type: string) => {
      const range = RANGES.get(type);
      return range !== undefined && range[0] <= this.#least && this.#most <= range[1];
    };
    return [declared ?? "BIGINT", "BIGINT", "HUGEINT"].find(holds) ?? "VARCHAR";
  }
}

/** `type` is the source's, from which only a precision and a scale are taken. */
export class DecimalFit implements Fit {
  readonly #declared: { whole: number; scale: number } | undefined;
  #whole = 0;
  #scale = 0;
  #empty = true;
  #plain = true;
  #allNumbers = true;

  constructor(type: string) {
    const [, precision, scale = 0] = /\(\s*(\d+)\s*(?:,\s*(-?\d+)\s*)?\)/.exec(type) ?? [];
    // PostgreSQL allows a scale below 0 or above the precision.
    const whole = Math.max(Number(precision) - Number(scale), 0);
    this.#declared = Number(precision) > 0 ? { whole, scale: Math.max(Number(scale), 0) } : undefined;
  }

  see(values: readonly Value[]): void {
    for (const value of values) {
      if (value === null) continue;
      this.#empty = false;
      this.#allNumbers &&= typeof value === "number";
      const text = String(value);
      this.#plain &&= DECIMAL.test(text);
      const point = text.indexOf(".");
      const first = text[0] === "-" ? 1 : 0;
      this.#whole = Math.max(this.#whole, (point < 0 ? text.length : point) - first - (text[first] === "0" ? 1 : 0));
      if (point >= 0) this.#scale = Math.max(this.#scale, text.length - point - 1);
    }
  }

  settle(): Storage {
    const declared = this.#declared;
    const insteadOf = declared && `DECIMAL(${declared.whole + declared.scale},${declared.scale})`;
    const fitsDeclared = declared && this.#whole <= declared.whole && this.#scale <= declared.scale;
    if (this.#plain && insteadOf && fitsDeclared && declared.whole + declared.scale <= MAX_DIGITS) {
      return { type: insteadOf };
    }
    const scale = Math.max(this.#scale, declared?.scale ?? (this.#empty ? UNKNOWN_SCALE : 0));
    if (this.#plain && this.#whole + scale <= MAX_DIGITS) {
      return { type: `DECIMAL(${MAX_DIGITS},${scale})`, insteadOf: fitsDeclared ? undefined : insteadOf };
    }
    return { type: this.#allNumbers && !this.#empty ? "DOUBLE" : "VARCHAR", insteadOf: insteadOf ?? "DECIMAL" };
  }
}
