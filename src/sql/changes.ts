// Recognises the statements that long scripts are made of. A run of them needs far less work than each would alone.
import type { Dialect } from "./lex.js";

const CHANGE = /(?:insert|update|delete|replace)\s/iy;
const ORDINARY = /(?:[\w \t\r\n,.=<>+*%|&!~^:@]+|-(?!-)|\/(?!\*)){0,100}/y;
const NAME = `(?:\\w+|"[^"\0]+"|\`[^\`\0]+\`)`;
const HEAD = new RegExp(
  `^(?:insert(?: or \\w+)?|replace)\\s+into\\s+${NAME}(?:\\.${NAME}){0,2}\\s*(?:\\(\\s*${NAME}(?:\\s*,\\s*${NAME})*\\s*\\)\\s*)?\\bvalues`,
  "i",
);
const SPACE = "[ \\t\\r\\n]*";
const LITERAL = `${SPACE}(?:-?\\d+(?:\\.\\d+)?(?:e[+-]?\\d+)?|x'(?:[\\da-f]{2})*'|(?:'[^'\0]*')+|null|true|false)${SPACE}`;
const ROW = `${SPACE}\\(${LITERAL}(?:,${LITERAL})*\\)${SPACE}`;
const ROWS = new RegExp(`${ROW}(?:,${ROW})*$`, "iy");
/** A longer statement gains nothing, and could exhaust the stack of a regular expression. */
const MAX_LITERAL_INSERT_LENGTH = 20_000;

/**
 * Finds the semicolon after a plain change, or returns -1. A plain change is an INSERT, UPDATE, DELETE or REPLACE that
 * returns no rows, and has no comment, no placeholder, and nothing that a session's settings could make end elsewhere.
 */
export function endOfPlainChange(sql: string, start: number, dialect: Dialect): number {
  CHANGE.lastIndex = start;
  if (!CHANGE.test(sql)) return -1;
  let depth = 0;
  for (let at = start; at < sql.length; ) {
    const next = sql.charAt(at);
    if (next === ";") return depth === 0 && isPlain(sql.slice(start, at), dialect) ? at : -1;
    if (next === "(" || next === ")") {
      depth += next === "(" ? 1 : -1;
      at++;
    } else if (next !== "[" && dialect.quotes.includes(next)) {
      at = sql.indexOf(next, at + 1) + 1;
      if (at === 0) return -1;
    } else {
      ORDINARY.lastIndex = at;
      if (!ORDINARY.test(sql) || ORDINARY.lastIndex === at) return -1;
      at = ORDINARY.lastIndex;
    }
  }
  return -1;
}

function isPlain(text: string, { postgres, mysql, rawStrings, backslashIn }: Dialect): boolean {
  const mayEscape = postgres || mysql || rawStrings || backslashIn !== "";
  return !(mayEscape && text.includes("\\")) && !/\breturning\b/i.test(text);
}

/** If the statement inserts only literals, returns its text up to and including VALUES. */
export function headOfLiteralInsert(sql: string): string | undefined {
  const head = sql.length <= MAX_LITERAL_INSERT_LENGTH ? HEAD.exec(sql)?.[0] : undefined;
  return head !== undefined && insertsLiterals(sql, head) ? head : undefined;
}

/** Whether the statement is `head` and then rows of literals. It then uses the same objects as any other such statement. */
export function insertsLiterals(sql: string, head: string): boolean {
  ROWS.lastIndex = head.length;
  return sql.length <= MAX_LITERAL_INSERT_LENGTH && sql.startsWith(head) && ROWS.test(sql);
}
