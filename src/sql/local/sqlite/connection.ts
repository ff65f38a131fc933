import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import type { Sqlite } from "../../../programs/sqlite.js";
import { type Position, positionOfByte } from "../../position.js";
import type { HelperSetup } from "../protocol.js";
import { ALLOW, type Authorizer, IGNORE, PRAGMA } from "./actions.js";
import { type CutTexts, loadExtension } from "./extension.js";

export type SqliteStatement = StatementSyncInstance;
export type SqliteValue = null | bigint | number | string | Uint8Array;

/** One open database, with the extension from native/sqlite/interrupt.c if that was built. */
export class SqliteConnection {
  readonly inMemory: boolean;
  readonly #database: DatabaseSyncInstance;
  readonly #cachedStatements = new Map<string, SqliteStatement>();
  readonly #hasExtension: boolean;
  #authorizer: Authorizer | undefined;
  #asksAuthorizer = false;
  #changes: SqliteStatement | undefined;

  constructor(sqlite: Sqlite, { path, writable }: HelperSetup) {
    this.inMemory = path === undefined;
    this.#database = new sqlite.DatabaseSync(path ?? ":memory:", {
      readOnly: !this.inMemory && !writable,
      allowExtension: true,
      defensive: false,
      readBigInts: true,
      returnArrays: true,
      allowBareNamedParameters: false,
    });
    this.#hasExtension = loadExtension(sqlite, this.#database);
  }

  get inTransaction(): boolean {
    return this.#database.isTransaction;
  }

  /** Reads the schema, because SQLite otherwise reports a bad or locked file only at the first statement. */
  initialize(lastRowid: bigint): void {
    this.#database.exec("select 1 from sqlite_schema limit 1");
    if (lastRowid === 0n) return;
    // SQL has no other way to set last_insert_rowid(). The DELETE leaves changes() at 0.
    this.#database.exec(`create temp table t(a); insert into temp.t(rowid) values (${lastRowid});
      delete from temp.t where 0; drop table temp.t`);
  }

  prepare(sql: string, authorizer: Authorizer): SqliteStatement {
    using _authorizer = this.#authorize(authorizer);
    return this.#database.prepare(sql);
  }

  /** Runs a statement that is known to be one allowed insert, and returns the number of rows that it changed. */
  insert(sql: string): number {
    // The call into JavaScript would be a large part of the cost. `#authorize` restores it for any other statement.
    if (this.#asksAuthorizer) this.#database.setAuthorizer(null);
    this.#asksAuthorizer = false;
    this.#database.exec(sql);
    this.#changes ??= this.#database.prepare("select changes()");
    return Number(this.#changes.get()[0]);
  }

  /** Until it is disposed, a statement can be interrupted, and `authorizer` checks whatever it prepares as it runs. */
  watch(authorizer: Authorizer): Disposable {
    if (this.#hasExtension) this.value("select hawser_watch(1)");
    this.#authorizer = authorizer;
    return {
      [Symbol.dispose]: () => {
        this.#authorizer = undefined;
        if (this.#hasExtension) this.value("select hawser_watch(0)");
      },
    };
  }

  cutTexts(): CutTexts {
    return this.#hasExtension ? (this.value("select hawser_cut_texts()") as CutTexts) : null;
  }

  /** The position at which `sql` fails to compile, if SQLite reports one. */
  errorPosition(sql: string): Position | undefined {
    if (!this.#hasExtension) return undefined;
    // A PRAGMA can act as it is compiled, even with an error further on.
    const ignorePragmas: Authorizer = ({ code }) => (code === PRAGMA ? IGNORE : ALLOW);
    using _authorizer = this.#authorize(ignorePragmas);
    const bytes = Number(this.#database.prepare("select hawser_fault(?)").all(sql)[0]?.[0]);
    return bytes >= 0 ? positionOfByte(sql, bytes) : undefined;
  }

  /** Runs one of hawser's own statements. There are few, so they stay prepared. */
  rows(sql: string): SqliteValue[][] {
    using _authorizer = this.#authorize(undefined);
    // A PRAGMA's answer may be fixed when it is prepared.
    if (sql.startsWith("pragma")) return this.#database.prepare(sql).all();
    const statement = this.#cachedStatements.get(sql) ?? this.#database.prepare(sql);
    this.#cachedStatements.set(sql, statement);
    return statement.all();
  }

  value(sql: string): SqliteValue | undefined {
    return this.rows(sql)[0]?.[0];
  }

  /** SQLite trusts its cache while two counters in the file stay the same, but another file may have the same counts. */
  dropCache(): void {
    const schemaIsWritable = this.value("pragma writable_schema");
    this.#database.exec(
      `pragma shrink_memory; pragma writable_schema = reset; pragma writable_schema = ${schemaIsWritable}`,
    );
  }

  /** The file stays open until `collectStatements`. */
  close(): void {
    if (this.inTransaction) this.#database.exec("rollback");
    this.#cachedStatements.clear();
    this.#changes = undefined;
    this.#database.close();
  }

  #authorize(authorizer: Authorizer | undefined): Disposable {
    if (!this.#asksAuthorizer) {
      this.#database.setAuthorizer((code, first, second, schema, trigger) => {
        return this.#authorizer?.({ code, first, second, schema, trigger }) ?? ALLOW;
      });
      this.#asksAuthorizer = true;
    }
    const before = this.#authorizer;
    this.#authorizer = authorizer;
    return {
      [Symbol.dispose]: () => {
        this.#authorizer = before;
      },
    };
  }
}

let collectGarbage: (() => void) | undefined;

/** SQLite keeps a closed file, its locks and its log until every statement is finalized, which takes a collection. */
export async function collectStatements(): Promise<void> {
  if (!collectGarbage) setFlagsFromString("--expose-gc");
  collectGarbage ??= runInNewContext("gc") as () => void;
  // An iterator holds its statement until it is finalized itself, which happens one event loop turn after a collection.
  for (let round = 0; round < 3; round++) {
    collectGarbage();
    await setImmediate();
  }
}
