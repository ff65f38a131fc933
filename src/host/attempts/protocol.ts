// The two messages between a caller and the program that runs its attempt. Both ends have the same version of hawser.
import type { PlainError } from "../../core/errors.js";
import type { Env } from "../../exec/types.js";
import type { StartAttemptOptions, StartFleetOptions, StartResumeOptions } from "./types.js";

export type DetachedWork =
  | { kind: "new"; options: StartAttemptOptions }
  | { kind: "fleet"; options: StartFleetOptions }
  | { kind: "resume"; id: string; options: StartResumeOptions };

/** The request is the program's stdin, so that no process list shows the prompt or a secret. */
export interface DetachedRequest {
  work: DetachedWork;
  /** The caller's values of the variables that the program itself was started without. */
  env: Env;
}

/** The answer is the line after the handshake. The program sends it once its attempts are on record. */
export type DetachedAnswer = { id: string; ids: string[] } | { error: PlainError };

/** JSON has neither `Infinity` nor `undefined`, and both have a meaning in options. No option has a NUL in a name. */
const TAG = "\0";

export function encodeRequest(request: DetachedRequest): string {
  return JSON.stringify(request, (_, value: unknown) => {
    const isPlain = value !== undefined && (typeof value !== "number" || Number.isFinite(value));
    return isPlain ? value : { [TAG]: String(value) };
  });
}

export function decodeRequest(text: string): DetachedRequest {
  return decoded(JSON.parse(text)) as DetachedRequest;
}

function decoded(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(decoded);
  if (TAG in value) return value[TAG] === "undefined" ? undefined : Number(value[TAG]);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, decoded(field)]));
}
