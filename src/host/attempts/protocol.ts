// The request of a caller to the program that runs its attempts. Both ends have the same version of hawser.
import type { Env } from "../../exec/types.js";
import type { StartAttemptOptions, StartFleetOptions, StartResumeOptions } from "./types.js";

export type DetachedWork =
  | { kind: "new"; options: StartAttemptOptions }
  | { kind: "fleet"; options: StartFleetOptions }
  | { kind: "resume"; id: string; options: StartResumeOptions };

/** The request is the program's stdin, so that no process list shows the prompt or a secret. */
export interface DetachedRequest {
  work: DetachedWork;
  /** The attempts that the caller is about to record. */
  ids: string[];
  /** The caller's owner id. */
  caller: string;
  /** The caller's variables, some of which a shell of the host and the program's start have changed. */
  env: Env;
  /** The caller's umask, which a job of the portable back end does not get. */
  umask: number;
}

export const START_LIMIT_MS = 60_000;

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
