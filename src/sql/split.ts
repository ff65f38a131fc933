import { type Dialect, nextToken, type Token } from "./lex.js";
import type { Statement } from "./types.js";

/** What can have a body of statements. The kind follows `CREATE` within a few words, such as `OR REPLACE`. */
const HAS_BODY = new Set(["function", "procedure", "trigger", "event"]);
const HAS_NO_BODY = new Set(["table", "view", "index", "schema", "database", "type", "sequence", "(", "as"]);
/** `END IF` and its like close something that we did not count. */
const UNCOUNTED = new Set(["if", "loop", "while", "repeat", "for"]);
const DELIMITER_LINE = /delimiter[ \t]+(\S+)[^\r\n]*/iy;

/**
 * Finds the statements in a text. It is a convenience, and guards nothing: each goes to the engine in a way that
 * refuses a second one.
 */
export function splitStatements(sql: string, dialect: Dialect): Statement[] {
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

/** Returns where the statement's last token ends, and where to go on. */
function endAtSemicolon(sql: string, first: Token, dialect: Dialect): [number, number] {
  const opening = first.text.toLowerCase();
  let body: boolean | undefined = opening === "create" || opening === "alter" ? undefined : false;
  let [parentheses, blocks, end, previous] = [0, 0, first.start, ""];
  for (let token: Token | undefined = first; token; token = nextToken(sql, token.end, dialect)) {
    const word = token.kind === "quoted" ? "" : token.text.toLowerCase();
    if (word === ";" && parentheses <= 0 && blocks <= 0) return [end, token.end];
    if (HAS_BODY.has(word) || HAS_NO_BODY.has(word)) body ??= HAS_BODY.has(word);
    // MariaDB's block outside a procedure.
    if (opening === "begin" && previous === "begin" && word === "not" && dialect.mysql)
      [body, blocks] = [true, blocks || 1];
    if (word === "(" || word === ")") parentheses += word === "(" ? 1 : -1;
    else if (body && parentheses <= 0 && previous !== "." && previous !== "@") blocks += blockStep(previous, word);
    [end, previous] = [token.end, word];
  }
  return [end, sql.length];
}

function blockStep(previous: string, word: string): number {
  if (previous === "end" && word !== "end") return UNCOUNTED.has(word) ? 1 : 0;
  return word === "begin" || word === "case" ? 1 : word === "end" ? -1 : 0;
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
