// Describes a server's errors and warnings, and the state of a transaction, for the CLI and for MCP.
import type { ErrorDetails, HawserError, Warning } from "../core/errors.js";
import { escapeControls } from "../output/clean.js";
import { lineOf, offsetOfCharacter, type Position } from "./position.js";

/** How many characters of a long line are shown on each side of a position. */
const MARGIN = 60;
/** An approximation that is good enough to place a caret, and avoids loading the tables of exact widths. */
const DOUBLE_WIDTH = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{Emoji_Presentation}]/gu;

export const TRANSACTION_STATES: Record<NonNullable<HawserError["transaction"]>, string> = {
  open: "A transaction is open. Its changes are kept only after a COMMIT.",
  failed: "The transaction has failed, and cannot be committed. Send ROLLBACK.",
  "rolled-back": "The transaction was rolled back.",
  unknown: "The transaction has ended, and it is not known whether it was committed. Check the data.",
};

/** `sql` is the text that the warning's position refers to. */
export function describeWarning(warning: Warning, sql: string): string {
  const { severity, message } = warning;
  // PostgreSQL gives 00000 and 01000 to every notice or warning that has no code of its own.
  const code = /^0[01]000$/.test(warning.serverCode ?? "") ? undefined : warning.serverCode;
  const heading = `${severity ? `${severity}: ` : ""}${message}${code ? ` [${code}]` : ""}`;
  return [heading, ...positionLines(warning, sql)].join("\n");
}

/** Returns the line of SQL with a caret under the position, and then the server's context. */
export function positionLines(error: ErrorDetails & { message: string }, sql: string): string[] {
  const { message, context, position } = error;
  // DuckDB draws a caret in its message, but counts lines from the start of the statement.
  const hasCaret = /^ *\^+$/m.test(message);
  return [...(position ? caretLines(position, hasCaret ? "" : sql) : []), ...(context ? [`Context: ${context}`] : [])];
}

function caretLines({ line, column }: Position, sql: string): string[] {
  const place = `Line ${line}, column ${column}`;
  const text = lineOf(sql, line);
  if (!text) return [`${place}.`];
  const from = Math.max(column - 1 - MARGIN, 0);
  const start = offsetOfCharacter(text, from + 1);
  const characters = Array.from(text.slice(start, start + 4 * MARGIN + 2).replaceAll("\t", " "));
  const [caret, to] = [column - 1 - from, column - 1 - from + MARGIN];
  const before = escapeControls(`${place}: ${from > 0 ? "…" : ""}${characters.slice(0, caret).join("")}`);
  const after = `${characters.slice(caret, to).join("")}${characters.length > to ? "…" : ""}`;
  const indent = before.replace(/\p{M}/gu, "").replace(DOUBLE_WIDTH, "  ").replace(/./gu, " ");
  return [before + escapeControls(after), `${indent}^`];
}
