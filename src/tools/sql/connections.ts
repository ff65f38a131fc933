import { HawserError } from "../../core/errors.js";
import type { Dialect } from "../../sql/lex.js";
import type { LazyDatabase } from "../../sql/open.js";
import { splitStatements } from "../../sql/split.js";
import type { Database, QueryOptions, QueryResult, Statement } from "../../sql/types.js";
import type { QueryInProgress } from "../queries/query-job.js";
import type { ServedDatabase } from "./databases.js";

const MAX_SPARES = 3;
/** Splitting a longer script in advance would hold up the server, so it is taken to change the session. */
const MAX_SPLIT_CHARACTERS = 256 * 1024;
const MAX_SPLIT_STATEMENTS = 1000;
/** On a read-only connection, these statements leave no state that a later statement could see. */
const PLAIN_READ = /^(\(|(select|with|values|table|show|explain|describe|desc)\b)/i;

/** `open` returns a database that logs in at its first query. */
type ConnectionSettings = ServedDatabase["settings"] & { open(): Promise<Database> };

/**
 * A database that looks like a single session to the client. While the main connection is busy, a read uses a spare
 * connection, unless the session has state that the spare would lack.
 */
export class Connections implements ServedDatabase {
  readonly settings: ConnectionSettings;
  readonly engine: string;
  readonly #main: LazyDatabase;
  readonly #spares = new Set<Promise<Database>>();
  #queriesOnMain = 0;
  /** The number of past or running queries that may have changed the session, as `SET` and `USE` do. */
  #sessionChanges = 0;

  constructor(settings: ConnectionSettings, main: LazyDatabase) {
    this.settings = settings;
    this.engine = main.engine;
    this.#main = main;
  }

  get dialect(): Dialect {
    return this.#main.dialect;
  }

  async open(): Promise<this> {
    return this;
  }

  /** The catalog's queries change nothing in the session, and the database finds them a free connection itself. */
  readonly tables: Database["tables"] = (options) => this.#main.tables(options);
  readonly describe: Database["describe"] = (name, options) => this.#main.describe(name, options);

  statements(sql: string): Statement[] {
    return this.#main.statements(sql);
  }

  connectionFor(sql: string | Statement, { readOnly }: QueryOptions): QueryInProgress["connection"] {
    if (this.#isLocal) return "main";
    if (this.settings.write) return readOnly ? "reader" : "main";
    const hasSpare = this.#queriesOnMain > 0 && this.#sessionChanges === 0 && this.#spares.size < MAX_SPARES;
    return hasSpare && this.#isPlainRead(this.#split(sql)) ? "spare" : "main";
  }

  async query(sql: string | Statement, options: QueryOptions = {}): Promise<QueryResult> {
    // A local database already runs reads concurrently.
    if (this.#isLocal) return this.#main.query(sql, options);
    if (this.connectionFor(sql, options) === "spare") return this.#queryOnSpare(sql, options);
    const statements = this.#split(sql);
    const isPlainRead = this.#isPlainRead(statements);
    this.#queriesOnMain++;
    if (!isPlainRead) this.#sessionChanges++;
    try {
      return await this.#main.query(sql, options);
    } catch (error) {
      const refused = error instanceof HawserError && (error.code === "READ_ONLY" || error.code === "QUERY_FAILED");
      if (!isPlainRead && refused && statements?.length === 1) this.#sessionChanges--;
      throw error;
    } finally {
      this.#queriesOnMain--;
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#main, ...this.#spares].map(async (database) => (await database).close()));
  }

  get #isLocal(): boolean {
    return this.engine === "duckdb" || this.engine === "sqlite";
  }

  #split(sql: string | Statement): Statement[] | undefined {
    if (typeof sql !== "string") return [sql];
    if (sql.length > MAX_SPLIT_CHARACTERS) return undefined;
    const statements = splitStatements(sql, this.dialect, MAX_SPLIT_STATEMENTS + 1);
    return statements.length > MAX_SPLIT_STATEMENTS ? undefined : statements;
  }

  #isPlainRead(statements: readonly Statement[] | undefined): boolean {
    if (!statements || this.settings.write) return false;
    const mayUseVariable = (text: string) => this.engine === "mysql" && text.includes("@");
    return statements.every(({ text }) => PLAIN_READ.test(text) && !mayUseVariable(text));
  }

  async #queryOnSpare(sql: string | Statement, options: QueryOptions): Promise<QueryResult> {
    const opening = this.settings.open();
    this.#spares.add(opening);
    try {
      await using spare = await opening;
      return await spare.query(sql, options);
    } finally {
      this.#spares.delete(opening);
    }
  }
}
