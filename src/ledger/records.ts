import { type Ledger, patiently } from "./ledger.js";

export interface RecordRow {
  id: string;
  state: string;
  /** Counts its changes. */
  revision: number;
  /** JSON. */
  record: string;
}

/** A table of JSON records. A change holds only if nobody else has made one since the record was read. */
export class Records {
  readonly #ledger: Ledger;
  readonly #table: string;

  constructor(ledger: Ledger, table: "attempts" | "runs") {
    this.#ledger = ledger;
    this.#table = table;
  }

  /** False if the id is taken. */
  async add(id: string, state: string, record: unknown): Promise<boolean> {
    const sql = `INSERT OR IGNORE INTO ${this.#table} VALUES (?, ?, 0, ?) RETURNING id`;
    return (await this.#rows(sql, id, state, JSON.stringify(record))).length > 0;
  }

  async get(id: string): Promise<RecordRow | undefined> {
    return (await this.#rows(`SELECT * FROM ${this.#table} WHERE id = ?`, id))[0];
  }

  /** False if it has changed since it was read. */
  async remove(id: string, revision: number): Promise<boolean> {
    const sql = `DELETE FROM ${this.#table} WHERE id = ? AND revision = ? RETURNING id`;
    return (await this.#rows(sql, id, revision)).length > 0;
  }

  /** False if another came first. */
  async replace(id: string, revision: number, state: string, record: unknown): Promise<boolean> {
    const sql = `UPDATE ${this.#table} SET state = ?, record = ?, revision = revision + 1 WHERE id = ? AND revision = ?`;
    return (await this.#rows(`${sql} RETURNING id`, state, JSON.stringify(record), id, revision)).length > 0;
  }

  /** Oldest first. */
  list(exceptStates: readonly string[] = []): Promise<RecordRow[]> {
    const sql = `SELECT * FROM ${this.#table} WHERE state NOT IN (SELECT value FROM json_each(?)) ORDER BY rowid`;
    return this.#rows(sql, JSON.stringify(exceptStates));
  }

  startingWith(prefix: string): Promise<RecordRow[]> {
    return this.#rows(
      `SELECT * FROM ${this.#table} WHERE id >= ? AND id < ? ORDER BY id`,
      prefix,
      `${prefix}\u{10ffff}`,
    );
  }

  #rows(sql: string, ...parameters: (string | number)[]): Promise<RecordRow[]> {
    return patiently(() => this.#ledger.rows<RecordRow>(sql, ...parameters));
  }
}
