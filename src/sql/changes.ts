// Recognises the statements that long scripts are made of. A run of them needs far less work than each would alone.
import { type Dialect, nextToken } from "./lex.js";

const CHANGE = /(?:insert|update|delete|replace)\s/iy;
const ORDINARY = /(?:[\w \t\r\n,.=<>+*%|&!~^:@]+|-(?!-)|\/(?!\*)){0,100}/y;
/** Only comments that end in the same place in DuckDB and in SQLite: none is nested, and none has a lone CR. */
const COMMENT = String.raw`--[^\r\n\0]*\r?\n|/\*(?:[^*/\0]|\*(?!/)|/(?!\*))*\*/`;
const BLANK = String.raw`(?:[ \t\r\n]|${COMMENT})`;
const SPACE = `${BLANK}*`;
const NAME = `(?:\\w+|"[^"\0]+"|\`[^\`\0]+\`)`;
const NAME_OR_COMMENT = new RegExp(`(${NAME})|${COMMENT}`, "g");
const HEAD = new RegExp(
  `^(?:insert(?: or \\w+)?|replace)${BLANK}+into${BLANK}+${NAME}(?:\\.${NAME}){0,2}${SPACE}(?:\\(${SPACE}${NAME}(?:${SPACE},${SPACE}${NAME})*${SPACE}\\)${SPACE})?\\bvalues`,
  "i",
);
const LITERAL = `${SPACE}(?:-?\\d+(?:\\.\\d+)?(?:e[+-]?\\d+)?|x'(?:[\\da-f]{2})*'|(?:'[^'\0]*')+|null|true|false)${SPACE}`;
const ROW = `${SPACE}\\(${LITERAL}(?:,${LITERAL})*\\)${SPACE}`;
const ROWS = new RegExp(`${ROW}(?:,${ROW})*$`, "iy");
/** A longer statement gains nothing, and could exhaust the stack of a regular expression. */
const MAX_LITERAL_INSERT_LENGTH = 20_000;

/**
 * Finds a plain change at `start`, and the offset after its semicolon. A plain change is an INSERT, UPDATE, DELETE or
 * REPLACE that returns no rows, and has no placeholder, and nothing that a session's settings could make end elsewhere.
 */
export function plainChangeAt(
  sql: string,
  start: number,
  dialect: Dialect,
): { text: string; next: number } | undefined {
  CHANGE.lastIndex = start;
  if (!CHANGE.test(sql)) return undefined;
  let depth = 0;
  for (let at = start, end = start; at < sql.length; ) {
    const next = sql.charAt(at);
    if (next === ";") {
      const text = sql.slice(start, end).trimEnd();
      return depth === 0 && isPlain(text, dialect) ? { text, next: at + 1 } : undefined;
    }
    if (next === "(" || next === ")") {
      depth += next === "(" ? 1 : -1;
      at++;
    } else if (next !== "[" && dialect.quotes.includes(next)) {
      at = sql.indexOf(next, at + 1) + 1;
      if (at === 0) return undefined;
    } else {
      ORDINARY.lastIndex = at;
      if (ORDINARY.test(sql) && ORDINARY.lastIndex > at) at = ORDINARY.lastIndex;
      else {
        const afterComment = nextToken(sql, at, dialect)?.start ?? at;
        if (afterComment === at) return undefined;
        at = afterComment;
        continue;
      }
    }
    end = at;
  }
  return undefined;
}

function isPlain(text: string, { postgres, mysql, rawStrings, backslashIn }: Dialect): boolean {
  const mayEscape = postgres || mysql || rawStrings || backslashIn !== "";
  return !(mayEscape && text.includes("\\")) && !/\breturning\b/i.test(text);
}

/** If the statement inserts only literals, returns its text up to and including VALUES, with a space for each comment. */
export function headOfLiteralInsert(sql: string): string | undefined {
  const head = sql.length <= MAX_LITERAL_INSERT_LENGTH ? HEAD.exec(sql)?.[0] : undefined;
  if (head === undefined || !hasOnlyRows(sql, head.length)) return undefined;
  return head.replace(NAME_OR_COMMENT, (_, name: string | undefined) => name ?? " ");
}

/** Whether the statement is `head` and then rows of literals. It then uses the same objects as any other such statement. */
export function insertsLiterals(sql: string, head: string): boolean {
  return sql.startsWith(head) ? hasOnlyRows(sql, head.length) : headOfLiteralInsert(sql) === head;
}

function hasOnlyRows(sql: string, from: number): boolean {
  ROWS.lastIndex = from;
  return sql.length <= MAX_LITERAL_INSERT_LENGTH && ROWS.test(sql);
}
