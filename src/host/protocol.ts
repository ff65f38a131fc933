// How values are written on the host's socket. docs/reference/host-protocol.md lists the methods.

import { types } from "node:util";
import { causesOf, type ErrorCode, HawserError, messageOf, plainError, type Warning } from "../core/errors.js";
import { checkSize, MAX_PATTERN_CHARACTERS } from "../core/size-limits.js";
import { regExpFrom } from "../core/validate.js";
import type { JobStatus } from "../exec/job-types.js";
import type { Env, Result } from "../exec/types.js";
import type { Containment } from "../process/capabilities.js";

export const PROTOCOL_VERSION = 1;
/** The answer to `features`: the options that the first release of this protocol lacks. */
export const FEATURES = ["sandbox", "limits", "state", "profile", "checkpoint"];
export const MAX_REQUEST_BYTES = 16 * 1024 * 1024;

/** How observed output travels: as base64 inside a message, or raw after the message's line. */
export type OutputForm = "base64" | "raw";
/** A command is paused while its client has not acknowledged this much output. */
export const WINDOW_BYTES: Record<OutputForm, number> = { base64: 256 * 1024, raw: 1024 * 1024 };

export type Params = Record<string, unknown>;

export interface ListedJob extends JobStatus {
  detached: boolean;
  interactive: boolean;
  separateStderr: boolean;
}

/** The answer to `backEnd`. */
export interface HostBackEnd {
  containment: Containment;
  reason: string;
  warnings: Warning[];
}

export interface RpcError {
  code: number;
  message: string;
  data?: Failure;
}

interface Failure extends Partial<Pick<HawserError, "errno" | "path" | "program" | "leases">> {
  code: ErrorCode | "OBSERVER_FAILED" | "INTERNAL";
  message: string;
  /** The failures of the cleanup that followed this failure. */
  cleanup?: Failure[];
}

const RPC_CODES = { unknownMethod: -32601, invalidParams: -32602, other: -32000 };

/** The host's placeholder for the value that a client's observer threw, which only the client has. */
export class ObserverFailed extends Error {}
export class UnknownMethod extends Error {}

/** A request rejects with this when the other end responds with an error. */
export class ErrorResponse extends Error {
  readonly error: RpcError;

  constructor(error: RpcError) {
    super(error.message);
    this.error = error;
  }
}

export function encodeError(error: unknown): RpcError {
  if (error instanceof UnknownMethod) return { code: RPC_CODES.unknownMethod, message: error.message };
  const [first, ...cleanup] = causesOf(error);
  const data = failureOf(first);
  if (cleanup.length > 0) data.cleanup = cleanup.map(failureOf);
  const code = data.code === "INVALID_OPTION" ? RPC_CODES.invalidParams : RPC_CODES.other;
  return { code, message: data.message, data };
}

/** Returns the first cause, and then the failures of the cleanup. */
export function decodeError({ code, message, data }: RpcError): unknown[] {
  if (!data) {
    const details = code === RPC_CODES.unknownMethod ? { cause: new UnknownMethod(message) } : {};
    return [new HawserError("HOST_UNAVAILABLE", `The host is from another version of hawser: ${message}`, details)];
  }
  return [data, ...(data.cleanup ?? [])].map(({ code, message, leases, errno, path, program }) => {
    if (code === "OBSERVER_FAILED") return new ObserverFailed(message);
    if (code === "INTERNAL") return new Error(message);
    return new HawserError(code, message, { errno, path, program, leases });
  });
}

function failureOf(error: unknown): Failure {
  return error instanceof ObserverFailed
    ? { code: "OBSERVER_FAILED", message: error.message }
    : (plainError(error) as Failure);
}

/** JSON has no `Infinity`, so `null` means no limit. `NaN` is sent as a string, which the host then refuses. */
export function encodeOptions(options: object): object {
  if (typeof options !== "object" || options === null) return options;
  return mapValues(options, (value) => {
    if (value === Infinity) return null;
    return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
  });
}

export function decodeOptions<Options extends object>(options: Options | undefined): Options {
  if (typeof options !== "object" || options === null) return (options ?? {}) as Options;
  return mapValues(options, (value) => value ?? Infinity) as Options;
}

/** JSON has no `undefined`, so `null` removes a variable. */
export function encodeEnv(env: object | undefined): object | undefined {
  return env && mapValues(env, (value) => value ?? null);
}

export function decodeEnv(env: unknown): Env | undefined {
  if (typeof env !== "object" || env === null || Array.isArray(env)) return env as undefined;
  return mapValues(env, (value) => value ?? undefined) as Env;
}

export function encodePattern(pattern: unknown): unknown {
  return types.isRegExp(pattern) ? { regex: pattern.source, flags: pattern.flags } : pattern;
}

export function decodePattern(pattern: unknown): string | RegExp {
  if (typeof pattern === "string") checkSize("The text to find", pattern.length, MAX_PATTERN_CHARACTERS, "characters");
  const { regex, flags } = Object(pattern) as { regex?: string; flags?: string };
  try {
    return regex === undefined ? (pattern as string) : regExpFrom(regex, flags);
  } catch (error) {
    throw new HawserError("INVALID_OPTION", messageOf(error));
  }
}

export function encodeBytes(data: string | ArrayBufferView): string | { base64: string } {
  if (typeof data === "string") return data;
  return { base64: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64") };
}

export function decodeBytes(data: unknown): string | Buffer {
  const { base64 } = Object(data) as { base64?: unknown };
  return typeof base64 === "string" ? Buffer.from(base64, "base64") : (data as string);
}

/** JSON has no bytes, so the `data` of a result's streams travels as base64. It is encoded only when it is sent. */
export function encodeResult(result: Result): object {
  if (!result.output.data) return result;
  const lazily = (data: Uint8Array) => ({ length: data.length, toJSON: () => encodeBytes(data) });
  const [output, stderr] = [result.output, result.stderr].map(
    (part) => part?.data && { ...part, data: lazily(part.data) },
  );
  return { ...result, output, stderr };
}

export function decodeResult(result: Result): Result {
  for (const part of [result.output, result.stderr]) if (part?.data) part.data = decodeBytes(part.data) as Buffer;
  return result;
}

function mapValues(record: object, convert: (value: unknown) => unknown): object {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}
