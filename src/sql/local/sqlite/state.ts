import { identifier } from "../../quote.js";
import { TRANSACTION } from "../protocol.js";
import type { SqliteConnection } from "./connection.js";
import { isSetting, type Pragma } from "./pragmas.js";

/** These settings take effect at the next VACUUM, and until then SQLite reports the old value. */
const PENDING = ["page_size", "auto_vacuum"];
const HAS_TEMPORARY = "select exists (select 1 from temp.sqlite_schema)";
const HAS_CONTENT = `select exists (select 1 from main.sqlite_schema) or (select * from pragma_user_version)
  or (select * from pragma_application_id)`;

/** The state that would be lost with a connection. It is refreshed after each statement that is not a read. */
export class SqliteState {
  shared: string[] = [];
  attachedFiles: string[] = [];
  /** The last statement wrote by inserting into one table, and did nothing else. */
  onlyInserted = false;
  readonly #connection: SqliteConnection;
  /** Each changed setting's original value, by the PRAGMA that reads it. It is `undefined` if it cannot be compared. */
  readonly #defaults = new Map<string, string | undefined>();
  #inMemory: string[];
  #labels: string[] = [];

  constructor(connection: SqliteConnection) {
    this.#connection = connection;
    this.#inMemory = connection.inMemory ? ["main"] : [];
  }

  get own(): string[] {
    return this.#connection.inTransaction ? [...this.#labels, TRANSACTION] : this.#labels;
  }

  isInMemory(schema: string): boolean {
    return schema === "temp" || this.#inMemory.includes(schema);
  }

  /** Call it before the PRAGMA is prepared. */
  recordDefault(pragma: Pragma): void {
    const { name, schema } = pragma;
    const reading = `pragma ${schema === null ? "" : `${identifier(schema)}.`}${identifier(name)}`;
    if (!isSetting(pragma) || this.#defaults.has(reading)) return;
    const value = this.#read(reading);
    // A pragma that SQLite does not know returns no row, and sets nothing.
    if (value === undefined && !["case_sensitive_like", "temp_store_directory"].includes(name)) return;
    this.#defaults.set(reading, PENDING.includes(name) ? undefined : value);
  }

  vacuumed(): void {
    for (const name of PENDING) this.#defaults.delete(`pragma ${identifier(name)}`);
  }

  refresh(): void {
    const schemas = this.#connection
      .rows("pragma database_list")
      .map(([, name, file]) => ({ name: String(name), file }));
    this.#inMemory = schemas.flatMap(({ name, file }) => (file ? [] : [name]));
    this.attachedFiles = schemas.flatMap(({ name, file }) => (file && name !== "main" ? [String(file)] : []));
    const present = {
      "temporary tables": schemas.some(({ name }) => name === "temp") && this.#differs(HAS_TEMPORARY, "0"),
      settings: [...this.#defaults].some(([reading, before]) => before === undefined || this.#differs(reading, before)),
      "attached databases": schemas.some(({ name }) => name !== "main" && name !== "temp"),
    };
    this.#labels = Object.entries(present).flatMap(([label, isPresent]) => (isPresent ? [label] : []));
    this.shared = this.#connection.inMemory && this.#differs(HAS_CONTENT, "0") ? ["an in-memory database"] : [];
  }

  /** A query that fails, as when the file is locked, counts as a difference, so that no state is overlooked. */
  #differs(reading: string, before: string): boolean {
    try {
      return this.#read(reading) !== before;
    } catch {
      return true;
    }
  }

  #read(reading: string): string | undefined {
    const value = this.#connection.value(reading)?.toString();
    // The file itself stores which of these two journal modes it has, so a switch between them is not state.
    return value === "wal" ? "delete" : value;
  }
}
