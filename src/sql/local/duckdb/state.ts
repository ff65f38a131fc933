// Tracks the state that would be lost with the helper. Querying the catalog also shows when state is dropped.
import type { Connection } from "@duckdb/node-bindings";
import { messageOf } from "../../../core/errors.js";
import { TRANSACTION } from "../protocol.js";
import type { FollowUp } from "./classification.js";
import { ABORTED_TRANSACTION } from "./errors.js";
import { queryRows } from "./results.js";

/** A PIVOT leaves types of this name behind, which nothing uses again. */
const USERS_TYPE = "not internal and type_name not like '__pivot_enum_%'";
const OWN_OBJECTS = `select 'temporary tables', table_name from system.main.duckdb_tables() where temporary
  union all select 'temporary sequences', sequence_name from system.main.duckdb_sequences() where temporary
  union all select 'temporary types', type_name from system.main.duckdb_types() where database_name = 'temp' and ${USERS_TYPE}
  union all select 'variables', '' from system.main.duckdb_variables()
  union all select 'prepared statements', '' from system.main.duckdb_prepared_statements()`;
const OWN_DEFINITIONS = `select 'temporary views', view_name from system.main.duckdb_views() where temporary and not internal
  union all select 'temporary macros', function_name from system.main.duckdb_functions() where database_name = 'temp'`;
/** The slow queries come last, because the first that returns a row settles the question. */
const CONTENTS = [
  "duckdb_tables() where true",
  "duckdb_sequences() where true",
  "duckdb_schemas() where schema_name <> 'main'",
  `duckdb_types() where ${USERS_TYPE}`,
  "duckdb_views() where not internal",
  "duckdb_functions() where not internal",
];

/** Adds a statement's hidden state to `labels`, by key, or removes state that the statement has undone. */
function recordHiddenState(labels: Map<string, string>, followUps: FollowUp[], shared: boolean): void {
  for (const followUp of followUps) {
    if (followUp.is !== "hidden state" || followUp.shared !== shared) continue;
    if (followUp.undone) labels.delete(followUp.key);
    else labels.set(followUp.key, followUp.label);
  }
}

export class InstanceState {
  readonly #labels = new Map<string, string>();
  readonly #connection: Connection;
  readonly #inMemory: boolean;

  constructor(connection: Connection, inMemory: boolean) {
    this.#connection = connection;
    this.#inMemory = inMemory;
  }

  get labels(): string[] {
    return [...new Set(this.#labels.values())];
  }

  async update(followUps: FollowUp[]): Promise<void> {
    recordHiddenState(this.#labels, followUps, true);
    if (has(followUps, "secrets")) this.#set("secrets", await this.#any("duckdb_secrets() where not persistent"));
    if (!has(followUps, "objects") && !has(followUps, "stored objects")) return;
    this.#set("attached databases", await this.#any("duckdb_databases() where not internal offset 1"));
    if (!this.#inMemory) return;
    let filled = false;
    for (const list of CONTENTS) filled ||= await this.#any(`${list} and database_name = 'memory' limit 1`);
    this.#set("an in-memory database", filled);
  }

  #set(label: string, isPresent: boolean): void {
    if (isPresent) this.#labels.set(label, label);
    else this.#labels.delete(label);
  }

  async #any(rows: string): Promise<boolean> {
    return (await queryRows(this.#connection, `select 1 from system.main.${rows}`)).length > 0;
  }
}

export class DuckdbSessionState {
  transaction: "none" | "open" | "aborted" = "none";
  readonly #connection: Connection;
  readonly #hidden = new Map<string, string>();
  #objects: string[][] = [];
  #definitions: string[][] = [];

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  get labels(): string[] {
    const objects = new Set([...this.#objects, ...this.#definitions].map(([label = ""]) => label));
    return [...objects, ...(this.transaction === "none" ? [] : [TRANSACTION]), ...new Set(this.#hidden.values())];
  }

  isTemporary(name: string): boolean {
    return [...this.#objects, ...this.#definitions].some(([, object]) => object && object.toLowerCase() === name);
  }

  async update(followUps: FollowUp[]): Promise<void> {
    recordHiddenState(this.#hidden, followUps, false);
    if (this.transaction === "aborted") return;
    // The query reads every table, so a script that makes thousands of them must not run it each time.
    const mayHaveDropped = has(followUps, "stored objects") && this.#objects.length > 0;
    if (has(followUps, "objects") || mayHaveDropped) this.#objects = await queryRows(this.#connection, OWN_OBJECTS);
    if (has(followUps, "definitions")) this.#definitions = await queryRows(this.#connection, OWN_DEFINITIONS);
  }

  /** Outside a transaction, each statement gets an id of its own. */
  async refreshTransaction(): Promise<void> {
    const id = async () => String(await queryRows(this.#connection, "select system.main.txid_current()"));
    try {
      const first = await id();
      this.transaction = first === (await id()) ? "open" : "none";
    } catch (error) {
      if (!ABORTED_TRANSACTION.test(messageOf(error))) throw error;
      this.transaction = "aborted";
    }
  }
}

export function has(followUps: FollowUp[], is: FollowUp["is"]): boolean {
  return followUps.some((followUp) => followUp.is === is);
}
