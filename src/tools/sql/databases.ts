import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { HawserError } from "../../core/errors.js";
import type { TempFolder } from "../../process/temp-folder.js";
import { DIALECTS, type Dialect } from "../../sql/lex.js";
import type { HelperSandbox } from "../../sql/local/helper-sandbox.js";
import type { Queryable } from "../../sql/materialize/types.js";
import type { Database, QueryOptions, Statement } from "../../sql/types.js";
import { invalidInput } from "../parameters.js";
import type { QueryInProgress } from "../queries/query-job.js";

export interface ServedDatabase {
  /** `timeoutMs` is the timeout that the config file gives this connection. */
  readonly settings: { name: string; write: boolean; timeoutMs: number | undefined };
  readonly engine: string;
  /** The rules for quotes and comments that the main session has now. */
  readonly dialect: Dialect;
  open(): Promise<Queryable & Pick<Database, "tables" | "describe">>;
  /** Names the connection that this query would get now, if the database has more than one. */
  connectionFor?(sql: string | Statement, options: QueryOptions): QueryInProgress["connection"];
  close(): Promise<void>;
}

/** The databases that the operator named with `--db`, and the scratch database, which `sql_materialize` writes to. */
export class Databases implements AsyncDisposable {
  readonly configured: readonly ServedDatabase[];
  readonly scratch: ServedDatabase;
  readonly defaultDatabase: ServedDatabase | undefined;
  /** Names every database for the model, with its engine and whether it is writable. */
  readonly listing: string;
  readonly #all: readonly ServedDatabase[];

  constructor(configured: readonly ServedDatabase[], sandbox: HelperSandbox | undefined) {
    const named = (name: string) => configured.find(({ settings }) => settings.name === name);
    const namesake = named("scratch");
    let freeName = "scratch";
    for (let count = 2; named(freeName); count++) freeName = `scratch_${count}`;
    this.configured = configured;
    this.scratch =
      namesake?.engine === "duckdb" && namesake.settings.write ? namesake : new ScratchDatabase(freeName, sandbox);
    this.defaultDatabase = configured.length > 1 ? undefined : (configured[0] ?? this.scratch);
    this.#all = [...new Set([...configured, this.scratch])];
    this.listing = this.#all
      .map(({ settings, engine }) => `${settings.name} (${engine}, ${settings.write ? "writable" : "read-only"})`)
      .join(", ");
  }

  find(name: string | undefined): ServedDatabase {
    const found = name === undefined ? this.defaultDatabase : this.#all.find(({ settings }) => settings.name === name);
    if (!found) throw invalidInput(`db must be one of: ${this.listing}.`);
    return found;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#all.map((database) => database.close()));
  }
}

/** A DuckDB database that is created at its first use. It is a file, so that its tables outlive a SQL helper. */
class ScratchDatabase implements ServedDatabase {
  readonly settings: ServedDatabase["settings"];
  readonly engine = "duckdb";
  readonly dialect = DIALECTS.duckdb;
  readonly #sandbox: HelperSandbox | undefined;
  #created: ReturnType<typeof createScratch> | undefined;
  #isClosed = false;

  constructor(name: string, sandbox: HelperSandbox | undefined) {
    this.#sandbox = sandbox;
    this.settings = { name, write: true, timeoutMs: undefined };
  }

  async open(): Promise<Database> {
    if (this.#isClosed) throw new HawserError("DATABASE_CLOSED", "The tools are closing.");
    this.#created ??= createScratch(this.#sandbox).catch((error: unknown) => {
      this.#created = undefined;
      throw error;
    });
    const { folder, database } = await this.#created;
    // If the folder was removed, the database reports once that its file is gone, and then creates a new file here.
    mkdirSync(folder.path, { recursive: true, mode: 0o700 });
    return database;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    // The caller of `open` gets a failure to create the database.
    const created = await this.#created?.catch(() => undefined);
    await using _folder = created?.folder;
    await created?.database.close();
  }
}

async function createScratch(sandbox: HelperSandbox | undefined): Promise<{ folder: TempFolder; database: Database }> {
  const { tempFolder } = await import("../../process/temp-folder.js");
  const { LocalDatabase } = await import("../../sql/local/database.js");
  const folder = await tempFolder("scratch");
  const file = { engine: "duckdb", path: join(folder.path, "scratch.duckdb") } as const;
  // Each tool call sets its own timeout.
  return { folder, database: new LocalDatabase(file, { access: "tables", timeoutMs: Infinity, sandbox }) };
}
