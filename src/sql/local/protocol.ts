// The messages between an owner and its SQL helper. A helper runs one task at a time.
import type { HawserError, Warning } from "../../core/errors.js";
import type { Param } from "../params.js";
import type { Column, Value } from "../types.js";
import type { HelperFileLimit } from "./file-limit.js";

/** Just under V8's limit on the length of a string. */
export const MAX_MESSAGE_BYTES = 500 * 1024 * 1024;

export type EngineName = "duckdb" | "sqlite";

/** With `tables`, a connection may change its database but write no other file. All three allow temporary objects. */
export type Access = "read" | "tables" | "write";

/** What a statement may do. `state` changes only the connection or the helper. An unclear case is never `read`. */
export type Effect = "read" | "state" | "write";

export interface HelperSetup {
  engine: EngineName;
  /** The absolute path of the file, or `undefined` for an in-memory database. */
  path: string | undefined;
  /** Whether the file is opened for writing. Each connection is still limited to its own access. */
  writable: boolean;
  /** An earlier helper had the file open, so a missing file has been removed, and is not a new database. */
  existed?: boolean;
  /** The file is hawser's own scratch database, so its path cannot be a user's mistake. */
  isScratch?: boolean;
  /** A private folder that is removed with the helper. */
  folder: string;
  memoryLimitBytes: number;
  /** The helper runs in a sandbox, where the engine must neither install nor load an extension. */
  sandboxed?: boolean;
  /** The only folders whose files a statement may use. */
  limit?: HelperFileLimit | undefined;
}

export type HelperRequest =
  | { op: "set up"; setup: HelperSetup }
  | HelperTask
  | { op: "interrupt" }
  /** No more rows are wanted. A read stops, and any other statement runs to its end. */
  | { op: "enough" }
  | { op: "close"; session: number };

export interface HelperTask {
  op: "open" | "run" | "check";
  session: number;
  access: Access;
  cwd: string;
  sql: string;
  /** Plain changes to run after `sql`, which is one too, until one fails or the task is interrupted. */
  following?: string[];
  params: WireParam[];
  /** Refuse the statement unless its effect is `read`. */
  readOnly: boolean;
  /** One more than `maxRows`, so that the owner can tell a truncated result. It is `null` if there is no limit. */
  rowLimit: number | null;
  /** This is the last statement of its call. */
  endsCall?: boolean;
  /** The statement reads the catalog beside another session, whose helper this stays. */
  isGuest?: boolean;
}

/** The state that would be lost if the helper ended, as labels for the user, such as `temporary tables`. */
export interface HelperState {
  /** The state of one session. */
  own: string[];
  /** The state that all the helper's sessions share. */
  shared: string[];
  /** The open transaction can only be rolled back. */
  failed?: boolean | undefined;
}

/** A path no longer names the file that the engine has open, so the helper is about to exit. */
export interface FileReplacement {
  /** The start of a sentence, such as `The database /a.db was replaced`. */
  what: string;
  warnings: Warning[];
}

export const TRANSACTION = "an open transaction";

export type HelperFailure = Pick<HawserError, "code" | "message" | "serverCode" | "path" | "holders" | "position"> & {
  kind?: "syntax" | "uncheckable" | "interrupted" | "fatal";
};

export type HelperMessage = HelperUpdate | HelperResult | ({ is: "replaced" } & FileReplacement);

/** News of a running task. No part of a statement takes effect before `begun` is sent. */
export type HelperUpdate =
  | FinishedChanges
  | { is: "begun"; effect: Effect }
  | { is: "columns"; columns: Column[] }
  | { is: "rows"; rows: Value[][] };

/** Some statements of a task have succeeded, and the next may have begun. Later messages are about that one. */
export interface FinishedChanges {
  is: "finished";
  /** The number of rows that each statement changed. */
  counts: (number | null)[];
  durationsMs: number[];
  /** The warnings of the last of these statements. */
  warnings: Warning[];
  state: HelperState;
}

export interface HelperResult {
  is: "done";
  state: HelperState;
  warnings: Warning[];
  affectedRows?: number | undefined;
  failure?: HelperFailure | undefined;
}

export type WireParam =
  null | string | boolean | WireParam[] | { type: "number" | "bigint" | "date" | "bytes" | "json"; text: string };

export function paramToWire(param: Param): WireParam {
  if (typeof param === "number") return { type: "number", text: Object.is(param, -0) ? "-0" : String(param) };
  if (typeof param === "bigint") return { type: "bigint", text: String(param) };
  if (param === null || typeof param !== "object") return param;
  if (Array.isArray(param)) return param.map(paramToWire);
  if (ArrayBuffer.isView(param)) return { type: "bytes", text: Buffer.from(param).toString("base64") };
  return "json" in param ? { type: "json", text: param.json } : { type: "date", text: param.toISOString() };
}

export function paramFromWire(param: WireParam): Param {
  if (param === null || typeof param !== "object") return param;
  if (Array.isArray(param)) return param.map(paramFromWire);
  const { type, text } = param;
  if (type === "number") return Number(text);
  if (type === "bigint") return BigInt(text);
  if (type === "bytes") return Buffer.from(text, "base64");
  return type === "date" ? new Date(text) : { json: text };
}

/** SQLite blocks the helper's only thread, so no message can interrupt it. It polls for this file instead. */
export function interruptFile(folder: string): string {
  return `${folder}/interrupt`;
}
