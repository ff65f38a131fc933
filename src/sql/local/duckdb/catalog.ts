import type { Connection } from "@duckdb/node-bindings";
import { ask } from "./results.js";

export interface Functions {
  /** The bodies of all macros of a name, whatever their schema. */
  macros: Map<string, string[]>;
  tableFunctions: Set<string>;
  withSideEffects: Set<string>;
}

/** What names stand for in one session. Each list takes tens of milliseconds, so it is fetched when first needed. */
export class Catalog {
  readonly #connection: Connection;
  #functions: Functions | undefined;
  #views: Map<string, string[]> | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async functions(): Promise<Functions> {
    if (this.#functions) return this.#functions;
    const rows = await ask(
      this.#connection,
      `select distinct function_name, case when macro_definition is not null and not internal then 'macro'
         when function_type in ('table', 'table_macro') then 'table' when has_side_effects then 'effects' end as kind,
         macro_definition
       from system.main.duckdb_functions() where kind is not null`,
    );
    const of = (kind: string) => rows.flatMap(([name = "", is, body = ""]) => (is === kind ? [[name, body]] : []));
    const names = (kind: string) => new Set(byName(of(kind)).keys());
    this.#functions = {
      macros: byName(of("macro")),
      tableFunctions: names("table"),
      withSideEffects: names("effects"),
    };
    return this.#functions;
  }

  /** The CREATE statements of all views of a name. */
  async views(): Promise<Map<string, string[]>> {
    this.#views ??= byName(
      await ask(this.#connection, "select view_name, sql from system.main.duckdb_views() where not internal"),
    );
    return this.#views;
  }
}

function byName(rows: string[][]): Map<string, string[]> {
  const map = new Map<string, string[]>();
  for (const [name = "", text = ""] of rows)
    map.set(name.toLowerCase(), [...(map.get(name.toLowerCase()) ?? []), text]);
  return map;
}
