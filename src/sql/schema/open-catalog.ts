import type { Warning } from "../../core/errors.js";
import type { CatalogSession, EngineCatalog, Relation } from "./catalog.js";

const ENGINES: Record<string, () => Promise<{ openCatalog(session: CatalogSession): Promise<EngineCatalog> }>> = {
  postgres: () => import("./engines/postgres.js"),
  mysql: () => import("./engines/mysql.js"),
  duckdb: () => import("./engines/duckdb.js"),
  sqlite: () => import("./engines/sqlite.js"),
  clickzetta: () => import("./engines/clickzetta.js"),
};

export async function catalogOf(session: CatalogSession): Promise<EngineCatalog> {
  const load = ENGINES[session.engine];
  if (!load) throw new Error(`src/sql/schema/engines has no catalog for ${session.engine}.`);
  return (await load()).openCatalog(session);
}

/** A second connection may have another current schema than the user's, so its names always have their schema. */
export function sqlName(
  { isSecond }: CatalogSession,
  { names }: EngineCatalog,
  { path, partsNeeded }: Relation,
): string {
  return names.of({ path, partsNeeded: Math.max(partsNeeded, isSecond ? 2 : 1) });
}

export function sessionWarnings({ isSecond }: CatalogSession): Warning[] {
  const message =
    "The session is busy or its transaction has failed, so this was read on a second connection, which sees no temporary or uncommitted tables.";
  return isSecond ? [{ code: "SCHEMA_INCOMPLETE", message }] : [];
}

/** Puts the relations that need no schema first, and sorts by name. */
export function inOrder(relations: Relation[]): Relation[] {
  return relations
    .map((relation) => ({ relation, key: `${relation.partsNeeded}${relation.path.join("\0").toLowerCase()}` }))
    .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
    .map(({ relation }) => relation);
}
