// The rules for single values of a pipeline's definition, and the meaning of durations and limits.

import ms from "ms";
import * as z from "zod";
import { MAX_PATH_CHARACTERS } from "../../core/size-limits.js";
import { size as parseSize } from "../../core/units.js";
import type { Limits } from "../../exec/types.js";
import type { StepLimits } from "../types.js";

const MAX_DURATION = "7d";
/** An editor reads `1.10` as a number and `true` as a boolean, where hawser reads both as text. */
export const ANY_SCALAR = { type: ["string", "number", "boolean"] };

export const millisecondsOf = (duration: string): number => ms(duration as ms.StringValue);

/** Returns the limits that are set, or `undefined` if there are none. */
export function limitsOf({ memory, processes, cpu }: StepLimits = {}): Limits | undefined {
  const limits = { memoryBytes: parseSize("memory", memory), processes, cpuMs: cpu && Math.ceil(millisecondsOf(cpu)) };
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export const text = z.string().regex(/^[^\0]*$/, "cannot hold a NUL character");
export const nonBlank = text.regex(/\S/, { error: "is empty", abort: true });
export const word = nonBlank.regex(/^[^-]/, "cannot begin with a dash");
export const count = (min: number, max: number) => z.number().int().min(min).max(max);
export const duration = z
  .string()
  .regex(/^\d*\.?\d+ *[a-zA-Z]+$/, { error: "needs a unit after one number, as in 500ms, 30s or 90m", abort: true })
  .refine(
    (value) => millisecondsOf(value) > 0 && millisecondsOf(value) <= millisecondsOf(MAX_DURATION),
    `must be a duration above 0 and at most ${MAX_DURATION}, such as 30s or 10m`,
  );
export const size = z
  .string()
  .regex(/^\d+(\.\d+)? *([kKmMgG][iI]?)?[bB]$/, {
    error: "needs a unit after one number, as in 512MiB or 2GiB",
    abort: true,
  })
  .refine(
    (value) => Number.isSafeInteger(parseSize("memory", value) || Number.NaN),
    "must be a size above 0, such as 2GiB",
  );
export const name = text
  .regex(/^[^(\s\p{Cc}]([^\p{Cc}]*[^\s\p{Cc}])?$/u, "must be one line that does not begin with a bracket or a space")
  .max(100);
export const variable = z.string().regex(/^[^=\0]+$/, "is not a valid name for an environment variable");
export const env = z.record(variable, text.meta(ANY_SCALAR));
const isInWorkspace = (path: string) => !/^[/:]|(^|\/)(\.\.|\.git)(\/|$)/.test(path);
export const output = nonBlank
  .refine((glob) => glob.length <= MAX_PATH_CHARACTERS, `must have at most ${MAX_PATH_CHARACTERS} characters`)
  .refine(isInWorkspace, "must be a relative path inside the workspace, and outside .git");
const hasNoCredentials = (url: string) => !/^https?:\/\/[^/]*@|^\w+:\/\/[^/]*:[^/]*@/i.test(url);
export const address = word
  .refine(hasNoCredentials, "cannot hold credentials, because it is stored with the run. Use token: { env: NAME }")
  .refine((url) => !/^file:\/\/(?!(localhost)?\/)/.test(url), "must be written file:///PATH, or as a path");
