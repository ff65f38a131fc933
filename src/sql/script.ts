import { HawserError } from "../core/errors.js";
import { systemText } from "../core/validate.js";
import { type Dialect, nextToken } from "./lex.js";
import { locate } from "./position.js";
import { originOf, Splitter, splitStatements } from "./split.js";
import type { Database, QueryResult, Statement } from "./types.js";

/** A run of plain changes ends once it covers this many characters, or has this many statements. */
const MAX_RUN_LENGTH = 1024 * 1024;
const MAX_RUN_STATEMENTS = 25_000;
/** Where only one statement is allowed, the message counts no more than this many. */
export const MAX_COUNTED = 1000;

/**
 * The SQL of one call. It is split one statement at a time, because running a statement can change how the server
 * reads the next. A `Statement` is not split again.
 */
export class Script {
  readonly #sql: string;
  readonly #dialect: () => Dialect;
  readonly #splitter: Splitter | undefined;
  #whole: Statement | undefined;
  #current: Statement | undefined;
  #changesGiveRows: boolean | undefined;
  #taken = 0;

  /** If `dialect` is a function, it is called again before each statement. */
  constructor(sql: string | Statement, dialect: Dialect | (() => Dialect)) {
    this.#dialect = typeof dialect === "function" ? dialect : () => dialect;
    if (typeof sql === "object" && sql !== null) {
      this.#sql = systemText("The statement's text", sql.text);
      if (nextToken(this.#sql, 0, this.#dialect())) this.#whole = { text: this.#sql, line: sql.line };
    } else {
      this.#sql = systemText("The SQL", sql);
      this.#splitter = new Splitter(this.#sql, this.#dialect());
    }
  }

  /** True when no statement is left to take. */
  get ended(): boolean {
    return this.#splitter?.ended ?? this.#whole === undefined;
  }

  next(): Statement | undefined {
    const statement = this.#whole ?? this.#splitter?.next(this.#dialect());
    this.#whole = undefined;
    if (statement) this.#taken++;
    return statement;
  }

  /** Takes the plain changes that come next, if there are any. */
  nextChanges(): Statement[] {
    const changes: Statement[] = [];
    // After this pragma of SQLite's, every change returns a row.
    this.#changesGiveRows ??= /count_changes/i.test(this.#sql);
    if (this.#changesGiveRows) return changes;
    const dialect = this.#dialect();
    const splitter = this.#splitter;
    const until = (splitter?.offset ?? 0) + MAX_RUN_LENGTH;
    while (splitter && splitter.offset < until && changes.length < MAX_RUN_STATEMENTS) {
      const change = splitter.nextChange(dialect);
      if (!change) break;
      changes.push(change);
    }
    this.#taken += changes.length;
    return changes;
  }

  /** The result's `statementCount` field. Read it after every statement has been taken. */
  get count(): Pick<QueryResult, "statementCount"> {
    return this.#taken === 1 ? {} : { statementCount: this.#taken };
  }

  /** Names the statement of a run that `locate` is about, which would otherwise be the last. */
  stoppedAt(change: Statement | undefined): void {
    this.#current = change;
  }

  /** Throws unless there is exactly one statement, which `option` needs. Call it before `next`. */
  requireOne(option: string): void {
    const count = this.#splitter
      ? splitStatements(this.#sql, this.#dialect(), MAX_COUNTED).length
      : Number(!this.ended);
    if (count !== 1) throw notOneStatement(option, count);
  }

  /** Makes the positions in an error or a warning about the latest statement count from the start of the whole text. */
  locate<T extends object>(outcome: T): T {
    return locate(outcome, this.#current ? originOf(this.#current) : this.#splitter?.origin);
  }
}

/** Returns the only statement in `sql`. `option` names, for the error, the feature that allows no second statement. */
export function onlyStatement(database: Pick<Database, "statements">, sql: string | Statement, option: string) {
  if (typeof sql === "object" && sql !== null) return { ...sql, text: systemText("The statement's text", sql.text) };
  const statements = database.statements(sql);
  if (statements.length !== 1) throw notOneStatement(option, statements.length);
  return statements[0] as Statement;
}

function notOneStatement(option: string, count: number): HawserError {
  const message =
    count === 0
      ? "The SQL has no statement."
      : `With ${option} there can be one statement, but the SQL has ${count < MAX_COUNTED ? count : `at least ${MAX_COUNTED}`}. Send them one by one.`;
  return new HawserError("INVALID_OPTION", message);
}
