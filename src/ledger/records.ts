import { FLEET, REPOSITORY, UNDISCARDED, UNDISCARDED_IN_FLEET } from "./connection.js";
import { type Ledger, retryWhileBusy } from "./ledger.js";
import { keepReserve } from "./reserve.js";

export interface RecordRow {
  id: string;
  state: string;
  /** How many times the record has been replaced. */
  revision: number;
  record: string;
}

/** A bound on how many records there may be. */
export interface RecordLimit {
  max: number;
  /** Records in these states, and records with these ids, do not count. */
  exceptStates: readonly string[];
  exceptIds: readonly string[];
}

/**
 * A SQL condition for the records whose state is not in a JSON list, which is its one parameter. `NOT IN` would read
 * every record, so this steps through the index from each state to the next.
 */
export function inOtherStates(table: string): string {
  return `state IN (
    WITH RECURSIVE states (name) AS (
      SELECT min(state) FROM ${table}
      UNION ALL SELECT (SELECT min(state) FROM ${table} WHERE state > name) FROM states WHERE name IS NOT NULL
    ) SELECT name FROM states WHERE name NOT IN (SELECT value FROM json_each(?)))`;
}

/** A table of JSON records. A change succeeds only if nobody else has changed the record since it was read. */
export class RecordTable {
  readonly #ledger: Ledger;
  readonly #table: string;

  constructor(ledger: Ledger, table: "attempts" | "runs") {
    this.#ledger = ledger;
    this.#table = table;
  }

  /** Returns false if the id is taken or the limit is reached. One statement counts and adds, which prevents a race. */
  async add(id: string, state: string, record: unknown, limit?: RecordLimit): Promise<boolean> {
    await keepReserve(this.#ledger.home);
    const [isUnderLimit, ...bounds] = this.#limitCondition(limit);
    const sql = `INSERT OR IGNORE INTO ${this.#table} SELECT ?, ?, 0, ? WHERE ${isUnderLimit}`;
    return this.#change(sql, id, state, JSON.stringify(record), ...bounds);
  }

  async get(id: string): Promise<RecordRow | undefined> {
    return (await this.#select("id = ?", id))[0];
  }

  /** Returns false if the record has changed since it was read. */
  remove(id: string, revision: number): Promise<boolean> {
    return this.#change(`DELETE FROM ${this.#table} WHERE id = ? AND revision = ?`, id, revision);
  }

  /** Returns false if the record has changed since it was read, or the limit is reached. */
  async replace(id: string, revision: number, state: string, record: unknown, limit?: RecordLimit): Promise<boolean> {
    const [isUnderLimit, ...bounds] = this.#limitCondition(limit);
    const update = `UPDATE ${this.#table} SET state = ?, record = ?, revision = revision + 1`;
    const sql = `${update} WHERE id = ? AND revision = ? AND ${isUnderLimit}`;
    return this.#change(sql, state, JSON.stringify(record), id, revision, ...bounds);
  }

  /** Returns the records, oldest first. */
  list(exceptStates: readonly string[] = []): Promise<RecordRow[]> {
    return this.#select(`${inOtherStates(this.#table)} ORDER BY +rowid`, JSON.stringify(exceptStates));
  }

  startingWith(prefix: string): Promise<RecordRow[]> {
    return this.#select("id >= ? AND id < ? ORDER BY id", prefix, `${prefix}\u{10ffff}`);
  }

  /** Returns the records of the fleets whose ids start with `prefix`, oldest first. */
  inFleets(prefix: string): Promise<RecordRow[]> {
    return this.#select(`${FLEET} >= ? AND ${FLEET} < ? ORDER BY +rowid`, prefix, `${prefix}\u{10ffff}`);
  }

  /** Returns the last `count` attempts of a repository that are not discarded, oldest first. */
  async latestOf(gitDir: string, count: number, inFleets: boolean): Promise<RecordRow[]> {
    const where = `${REPOSITORY} = ? AND ${inFleets ? UNDISCARDED_IN_FLEET : UNDISCARDED}`;
    return (await this.#select(`${where} ORDER BY rowid DESC LIMIT ${count}`, gitDir)).reverse();
  }

  /** Returns a SQL condition that holds while the table is under the limit, followed by its parameters. */
  #limitCondition(limit: RecordLimit | undefined): [string, ...(string | number)[]] {
    if (!limit || limit.max === Infinity) return ["true"];
    const listed = "(SELECT value FROM json_each(?))";
    const count = `SELECT count(*) FROM ${this.#table} WHERE ${inOtherStates(this.#table)} AND id NOT IN ${listed}`;
    return [`(${count}) < ?`, JSON.stringify(limit.exceptStates), JSON.stringify(limit.exceptIds), limit.max];
  }

  #select(where: string, ...parameters: string[]): Promise<RecordRow[]> {
    return retryWhileBusy(() => this.#ledger.rows(`SELECT * FROM ${this.#table} WHERE ${where}`, ...parameters));
  }

  #change(sql: string, ...parameters: (string | number)[]): Promise<boolean> {
    return retryWhileBusy(() => this.#ledger.run(sql, ...parameters) > 0);
  }
}

// A pipeline run's plan and each of its tasks have their own row, so that a step costs the same in a run of any length.

export async function putPart(ledger: Ledger, run: string, name: string, record: unknown): Promise<void> {
  const sql = "INSERT OR REPLACE INTO run_parts VALUES (?, ?, ?)";
  await retryWhileBusy(() => ledger.run(sql, run, name, JSON.stringify(record)));
}

export async function readParts(ledger: Ledger, run: string): Promise<Map<string, string>> {
  const sql = "SELECT name, record FROM run_parts WHERE run = ?";
  const rows = await retryWhileBusy(() => ledger.rows<{ name: string; record: string }>(sql, run));
  return new Map(rows.map(({ name, record }) => [name, record]));
}

export async function removeParts(ledger: Ledger, run: string): Promise<void> {
  await retryWhileBusy(() => ledger.run("DELETE FROM run_parts WHERE run = ?", run));
}
