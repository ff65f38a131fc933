import { HawserError, messageOf } from "../../../core/errors.js";
import { loadSqlite } from "../../../programs/sqlite.js";
import type { CreateEngine } from "../helper/engine.js";
import { type Access, interruptFile } from "../protocol.js";
import { collectStatements, SqliteConnection } from "./connection.js";
import { openError } from "./errors.js";
import { checkStatement, insertAgain, runStatement } from "./execute.js";
import { SqliteState } from "./state.js";
import { SqliteWriters } from "./writers.js";

/** A SQLite helper serves only one session, so the engine holds that session's connection and state. */
export const createSqlite: CreateEngine = async (setup) => {
  const sqlite = await loadSqlite().catch((cause: unknown) => {
    throw new HawserError("ENGINE_MISSING", `SQLite cannot be loaded: ${messageOf(cause)}.`, { cause });
  });
  let current: { connection: SqliteConnection; state: SqliteState } | undefined;
  let lastRowid = 0n;
  /** A connection that had a file is closed, and its statements are not yet collected. */
  let keepsFiles = false;

  function contextFor(access: Access) {
    if (!current) throw new HawserError("DATABASE_CLOSED", "The database is not open.");
    return { ...current, access, interruptFile: interruptFile(setup.folder), limit: setup.limit };
  }

  function disconnect(): void {
    if (current) keepsFiles ||= setup.path !== undefined || current.state.attachedFiles.length > 0;
    current?.connection.close();
    current = undefined;
  }

  return {
    async open() {
      if (current) return;
      let connection: SqliteConnection | undefined;
      try {
        connection = new SqliteConnection(sqlite, setup);
        connection.initialize(lastRowid);
        current = { connection, state: new SqliteState(connection) };
      } catch (error) {
        connection?.close();
        keepsFiles ||= connection !== undefined;
        throw openError(error, setup.path);
      }
    },
    session: (access) => ({
      run: (statement) => runStatement({ ...contextFor(access), ...statement }),
      quickInsert() {
        const context = contextFor(access);
        return context.state.onlyInserted ? (sql) => insertAgain(context, sql) : undefined;
      },
      check: async (sql) => checkStatement(contextFor(access), sql),
      state: () => current?.state.own ?? [],
      close() {
        disconnect();
        lastRowid = 0n;
      },
    }),
    sharedState: () => current?.state.shared ?? [],
    logSuffixes: ["-wal", "-shm", "-journal"],
    checkpointLog: async () => void current?.connection.rows("pragma main.wal_checkpoint(passive)"),
    attachedFiles: () => current?.state.attachedFiles ?? [],
    otherWriters: (path) => new SqliteWriters(path),
    dropCache: () => current?.connection.dropCache(),
    async release(exitSuffices) {
      if (current) lastRowid = current.connection.value("select last_insert_rowid()") as bigint;
      disconnect();
      if (!keepsFiles || exitSuffices) return;
      keepsFiles = false;
      await collectStatements();
    },
  };
};
