import { HawserError } from "../core/errors.js";
import { BlockTracker } from "./blocks.js";
import { plainChangeAt } from "./changes.js";
import { type Dialect, nextToken, type Token } from "./lex.js";
import { type Position, positionAfter, positionAt } from "./position.js";
import type { Statement } from "./types.js";

const DELIMITER_LINE = /delimiter[ \t]+(\S+)[^\r\n]*/iy;
const MAX_DELIMITER_LENGTH = 64;
/** After this many changes of dialect, a text with a lone CR is checked one statement at a time. */
const MAX_WHOLE_CHECKS = 8;
const BLANKS_BEFORE_CHANGE = /[ \t\r\n]*(?=insert|update|replace)/iy;
/** The origins are not fields of the statements, because those are public and are printed. */
const origins = new WeakMap<Statement, Position>();

/** A statement of a run, which only hawser sees. Entries in `origins` would be a large part of a run's cost. */
export type PlainChange = Statement & { origin: Position };

/** Where a statement begins in the text that it was split from. */
export function originOf(statement: Statement): Position | undefined {
  return origins.get(statement) ?? (statement as Partial<PlainChange>).origin;
}

/** Splits a whole text without running it, so it notices a change of dialect only from a plain `SET`. */
export function splitStatements(sql: string, first: Dialect, maxCount = Infinity): Statement[] {
  const splitter = new Splitter(sql, first);
  const statements: Statement[] = [];
  let dialect = first;
  for (let statement = splitter.next(dialect); statement; statement = splitter.next(dialect)) {
    if (statements.push(statement) >= maxCount) break;
    dialect = dialect.after?.(statement.text, dialect) ?? dialect;
  }
  return statements;
}

/**
 * Finds the statements of a text one by one. Safety does not depend on it, because each statement is sent in a way
 * that makes the engine refuse a second one.
 */
export class Splitter {
  /** Where the latest statement begins. */
  origin: Position = { character: 1, line: 1, column: 1 };
  readonly #sql: string;
  readonly #hasLoneCr: boolean;
  #dialect: Dialect;
  #delimiter = ";";
  #originOffset = 0;
  #dialectChanges = 0;
  /** Where the next statement begins. It can be found in advance, because no setting changes how comments are read. */
  #start: number | undefined;

  constructor(sql: string, dialect: Dialect) {
    this.#sql = sql;
    this.#dialect = dialect;
    this.#hasLoneCr = mayHideLines(sql, dialect);
    if (this.#hasLoneCr) refuseHiddenLines(sql, 0, dialect);
    this.#start = this.#nextStart(0);
  }

  /** Where the next statement begins, or else the length of the text. */
  get offset(): number {
    return this.#start ?? this.#sql.length;
  }

  get ended(): boolean {
    return this.#start === undefined;
  }

  next(dialect: Dialect): Statement | undefined {
    const taken = this.nextChange(dialect) ?? this.#nextOfAnyKind(dialect);
    if (!taken) return undefined;
    const statement = { text: taken.text, line: taken.line };
    origins.set(statement, taken.origin);
    return statement;
  }

  /** Like `next`, but every token passes through the lexer. */
  nextLexed(dialect: Dialect): Statement | undefined {
    return this.#nextOfAnyKind(dialect);
  }

  #nextOfAnyKind(dialect: Dialect) {
    const [sql, start, delimiter] = [this.#sql, this.#start, this.#delimiter];
    if (start === undefined) return undefined;
    if (this.#hasLoneCr && dialect !== this.#dialect && ++this.#dialectChanges <= MAX_WHOLE_CHECKS)
      refuseHiddenLines(sql, start, dialect);
    this.#dialect = dialect;
    const [end, next] =
      delimiter === ";"
        ? endAtSemicolon(sql, start, dialect)
        : endAtDelimiter(sql, start, { ...dialect, delimiter }, delimiter);
    const taken = this.#take(start, sql.slice(start, end), next);
    if (this.#dialectChanges > MAX_WHOLE_CHECKS) refuseHiddenLines(sql, start, dialect, this.#start);
    return taken;
  }

  /** Takes the next statement only if it is a plain change, which can be split before the earlier statements have run. */
  nextChange(dialect: Dialect): PlainChange | undefined {
    const start = this.#start;
    if (start === undefined || this.#delimiter !== ";" || this.#hasLoneCr) return undefined;
    const change = plainChangeAt(this.#sql, start, dialect);
    if (!change) return undefined;
    this.#dialect = dialect;
    return this.#take(start, change.text, change.next);
  }

  #take(start: number, text: string, next: number) {
    this.origin = positionAfter(this.#sql.slice(this.#originOffset, start), this.origin);
    this.#originOffset = start;
    this.#start = this.#nextStart(next);
    return { text, line: this.origin.line, origin: this.origin };
  }

  /** Skips comments, empty statements and `DELIMITER` lines. */
  #nextStart(from: number): number | undefined {
    BLANKS_BEFORE_CHANGE.lastIndex = from;
    if (this.#delimiter === ";" && BLANKS_BEFORE_CHANGE.test(this.#sql)) return BLANKS_BEFORE_CHANGE.lastIndex;
    for (let at = from; ; ) {
      const delimiter = this.#delimiter;
      const token = nextToken(this.#sql, at, delimiter === ";" ? this.#dialect : { ...this.#dialect, delimiter });
      if (!token) return undefined;
      const { start } = token;
      DELIMITER_LINE.lastIndex = start;
      const chosen = this.#dialect.mysql ? DELIMITER_LINE.exec(this.#sql)?.[1] : undefined;
      if (chosen && chosen.length > MAX_DELIMITER_LENGTH) {
        const problem = `The DELIMITER on line ${positionAt(this.#sql, start).line} of the SQL is too long.`;
        throw new HawserError("INVALID_OPTION", `${problem} Use at most ${MAX_DELIMITER_LENGTH} characters.`);
      }
      if (chosen) [this.#delimiter, at] = [chosen, DELIMITER_LINE.lastIndex];
      else if (token.kind !== "quoted" && this.#sql.startsWith(delimiter, start)) at = start + delimiter.length;
      else return start;
    }
  }
}

/** Whether a splitter has to check the whole text before the first statement. */
export function mayHideLines(sql: string, dialect: Dialect): boolean {
  return dialect.commentsPassCr === true && /\r(?!\n)/.test(sql);
}

/** An editor shows the text after a lone CR as a new line, but the engine drops it with the comment, even a WHERE. */
function refuseHiddenLines(sql: string, from: number, dialect: Dialect, until = sql.length): void {
  // A `$$` may be a delimiter, and must not hide the lines after it from this check.
  const asRead = { ...dialect, dollarQuotes: false };
  const asShown = { ...asRead, commentsPassCr: false };
  for (let at = from, shown = nextToken(sql, at, asShown); shown && at < until; shown = nextToken(sql, at, asShown)) {
    if (nextToken(sql, at, asRead)?.start !== shown.start) {
      const message = `Line ${positionAt(sql, shown.start).line} of the SQL would be taken for part of the comment before it, which ends in a lone CR. Save it with LF or CRLF line endings.`;
      throw new HawserError("INVALID_OPTION", message);
    }
    at = shown.end;
  }
}

/** Returns where the statement's last token ends, and where the search for the next statement begins. */
function endAtSemicolon(sql: string, start: number, dialect: Dialect): [number, number] {
  const wordOf = (token: Token | undefined) => (!token || token.kind === "quoted" ? "" : token.text.toLowerCase());
  const blocks = new BlockTracker(dialect.mysql === true);
  let [parentheses, end] = [0, start];
  for (let token = nextToken(sql, start, dialect); token; token = nextToken(sql, token.end, dialect)) {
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
function endAtDelimiter(sql: string, start: number, dialect: Dialect, delimiter: string): [number, number] {
  let end = start;
  for (let token = nextToken(sql, start, dialect); token; token = nextToken(sql, token.end, dialect)) {
    const offset =
      token.kind === "quoted" ? -1 : sql.slice(token.start, token.end + delimiter.length - 1).indexOf(delimiter);
    if (offset >= 0) return [offset > 0 ? token.start + offset : end, token.start + offset + delimiter.length];
    end = token.end;
  }
  return [end, sql.length];
}
