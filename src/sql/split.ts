import { HawserError } from "../core/errors.js";
import { Blocks } from "./blocks.js";
import { type Dialect, nextToken, type Token, tokens } from "./lex.js";
import type { Statement } from "./types.js";

const DELIMITER_LINE = /delimiter[ \t]+(\S+)[^\r\n]*/iy;

/**
 * Finds the statements in a text. It is a convenience, and guards nothing: each goes to the engine in a way that
 * refuses a second one.
 */
export function splitStatements(sql: string, dialect: Dialect): Statement[] {
  if (dialect.commentsPassCr && /\r(?!\n)/.test(sql)) refuseHiddenLines(sql, dialect);
  const statements: Statement[] = [];
  const lineAt = lineCounter(sql);
  let delimiter = ";";
  for (let first = nextToken(sql, 0, dialect); first; ) {
    DELIMITER_LINE.lastIndex = first.start;
    const directive = dialect.mysql ? DELIMITER_LINE.exec(sql) : null;
    delimiter = directive?.[1] ?? delimiter;
    const [end, next] = directive
      ? [first.start, DELIMITER_LINE.lastIndex]
      : (delimiter === ";" ? endAtSemicolon : endAtDelimiter)(sql, first, dialect, delimiter);
    if (end > first.start) statements.push({ text: sql.slice(first.start, end), line: lineAt(first.start) });
    first = nextToken(sql, next, dialect);
  }
  return statements;
}

/** An editor shows what follows a lone CR as the next line. The engine would drop it, even if it is a WHERE. */
function refuseHiddenLines(sql: string, dialect: Dialect): void {
  const read = tokens(sql, dialect);
  for (const { start } of tokens(sql, { ...dialect, commentsPassCr: false })) {
    if (read.next().value?.start === start) continue;
    const message = `Line ${lineCounter(sql)(start)} of the SQL would be taken for part of the comment before it, which ends in a lone CR. Save it with LF or CRLF line endings.`;
    throw new HawserError("INVALID_OPTION", message);
  }
}

/** Returns where the statement's last token ends, and where to go on. */
function endAtSemicolon(sql: string, first: Token, dialect: Dialect): [number, number] {
  const wordOf = (token: Token | undefined) => (!token || token.kind === "quoted" ? "" : token.text.toLowerCase());
  const blocks = new Blocks(dialect.mysql === true);
  let [parentheses, end] = [0, first.start];
  for (let token: Token | undefined = first; token; token = nextToken(sql, token.end, dialect)) {
    const word = wordOf(token);
    if (word === ";" && parentheses <= 0 && !blocks.open) return [end, token.end];
    end = token.end;
    if (word === ")") parentheses--;
    if (parentheses <= 0) blocks.add(word, () => wordOf(nextToken(sql, end, dialect)));
    if (word === "(") parentheses++;
  }
  return [end, sql.length];
}

/** A delimiter such as `$$` can be the end of a word. */
function endAtDelimiter(sql: string, first: Token, dialect: Dialect, delimiter: string): [number, number] {
  let end = first.start;
  for (let token: Token | undefined = first; token; token = nextToken(sql, token.end, dialect)) {
    const offset =
      token.kind === "quoted" ? -1 : sql.slice(token.start, token.end + delimiter.length - 1).indexOf(delimiter);
    if (offset >= 0) return [offset > 0 ? token.start + offset : end, token.start + offset + delimiter.length];
    end = token.end;
  }
  return [end, sql.length];
}

/** For offsets that only grow. */
function lineCounter(sql: string): (offset: number) => number {
  let [line, counted] = [1, 0];
  return (offset) => {
    line += sql.slice(counted, offset).match(/\r\n?|\n/g)?.length ?? 0;
    counted = offset;
    return line;
  };
}
