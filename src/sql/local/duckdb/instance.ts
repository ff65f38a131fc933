import { join, resolve } from "node:path";
import type { Connection, Database } from "@duckdb/node-bindings";
import { bestEffort } from "../../../core/settle.js";
import { literal } from "../../quote.js";
import type { HelperSetup } from "../protocol.js";
import { openError } from "./errors.js";
import { FolderGuard } from "./folder-guard.js";
import { duckdb } from "./library.js";
import { queryRows } from "./results.js";
import { type DuckdbSessionState, InstanceState } from "./state.js";
import { WarningLog } from "./warning-log.js";

const ATTACHED_FILES = "select path from system.main.duckdb_databases() where type = 'duckdb' and path is not null";
/** DuckDB then loads no extension, and no statement can undo that. Files are left to the sandbox, which the kernel enforces. */
const NO_EXTENSIONS = "set allowed_directories = ['/']; set enable_external_access = false";

/** The output of `json_serialize_sql`, which has a syntax tree only for a query. */
export interface ParsedSql {
  statements?: { node: QueryNode }[];
  error_type?: string;
  error_message?: string;
  position?: string;
}

export interface QueryNode {
  from_table?: { type: string };
  select_list?: { class: string; function_name?: string }[];
}

/** An open DuckDB database. A new instance is made each time that the file is reopened. */
export class DuckdbInstance {
  readonly state: InstanceState;
  readonly warnings: WarningLog;
  readonly openedReadOnly: boolean;
  readonly isSandboxed: boolean;
  /** The helper's private folder. */
  readonly folder: string;
  readonly guard: FolderGuard | undefined;
  /** Increases whenever a name may have come to refer to another view or macro. */
  generation = 0;
  readonly #inMemory: boolean;
  readonly #database: Database;
  /** hawser's own connection, which the sessions' transactions, settings and interrupts do not affect. */
  readonly #internal: Connection;
  readonly #connections = new Set<Connection>();
  /** The files that each connection sees attached. An ATTACH within a transaction shows only to that transaction. */
  readonly #attached = new Map<Connection, string[]>();
  #downloads = false;

  static async open(setup: HelperSetup): Promise<DuckdbInstance> {
    const config = duckdb.create_config();
    const options = {
      memory_limit: `${Math.floor(setup.memoryLimitBytes)}B`,
      temp_directory: join(setup.folder, "spill"),
      autoinstall_known_extensions: "false",
      ...(setup.path !== undefined && !setup.writable && { access_mode: "READ_ONLY" }),
    };
    try {
      for (const [name, value] of Object.entries(options)) duckdb.set_config(config, name, value);
      const database = await duckdb.open(setup.path ?? ":memory:", config);
      const instance = new DuckdbInstance(setup, database, await duckdb.connect(database));
      await bestEffort("start DuckDB's warning log", instance.warnings.start());
      if (instance.guard) await instance.guard.lock(instance.#internal, setup.folder);
      else if (setup.sandboxed) await queryRows(instance.#internal, NO_EXTENSIONS);
      return instance;
    } catch (error) {
      throw openError(error, setup.path);
    }
  }

  private constructor(
    { path, writable, folder, sandboxed = false, limit }: HelperSetup,
    database: Database,
    internal: Connection,
  ) {
    this.#inMemory = path === undefined;
    this.isSandboxed = sandboxed;
    this.folder = folder;
    this.guard = limit && new FolderGuard(limit);
    this.#database = database;
    this.#internal = internal;
    this.openedReadOnly = !this.#inMemory && !writable;
    this.warnings = new WarningLog(internal, folder);
    this.state = new InstanceState(internal, this.#inMemory);
  }

  /** The database cannot have a view, a macro or an extension's function, so there is no need to query the catalog. */
  get hasOnlyBuiltins(): boolean {
    return this.#inMemory && this.generation === 0;
  }

  get attachedFiles(): string[] {
    return [...this.#attached.values()].flat();
  }

  /** Call it after a statement that may have attached or detached a database. */
  async refreshAttached(connection: Connection, transaction: DuckdbSessionState["transaction"]): Promise<void> {
    if (transaction === "aborted") return;
    const list = async (of: Connection) => (await queryRows(of, ATTACHED_FILES)).map(([path = ""]) => resolve(path));
    this.#attached.set(connection, transaction === "open" ? await list(connection) : []);
    const anyAttached = this.state.labels.includes("attached databases");
    this.#attached.set(this.#internal, anyAttached ? await list(this.#internal) : []);
  }

  async connect(): Promise<Connection> {
    const connection = await duckdb.connect(this.#database);
    this.#connections.add(connection);
    return connection;
  }

  disconnect(connection: Connection): void {
    this.#attached.delete(connection);
    if (this.#connections.delete(connection)) duckdb.disconnect_sync(connection);
  }

  async checkpoint(): Promise<void> {
    await queryRows(this.#internal, "checkpoint");
  }

  async parse(sql: string): Promise<ParsedSql> {
    const call = `system.main.json_serialize_sql(${literal(sql)}, skip_null := true, skip_empty := true)`;
    const [[json = ""] = []] = await queryRows(this.#internal, `select ${call}`);
    return JSON.parse(json);
  }

  /** The setting is global, so it is set again for the session that runs next. */
  async allowDownloads(allowed: boolean): Promise<void> {
    if (allowed === this.#downloads || this.isSandboxed) return;
    await queryRows(this.#internal, `set global autoinstall_known_extensions = ${allowed}`);
    this.#downloads = allowed;
  }

  close(): void {
    for (const connection of this.#connections) this.disconnect(connection);
    duckdb.disconnect_sync(this.#internal);
    duckdb.close_sync(this.#database);
    this.warnings.remove();
  }
}
