// Reads pg_catalog, which is much faster than information_schema.
import type { Value } from "../../types.js";
import { type CatalogSession, type EngineCatalog, jsonList, optionalText, present, rowEstimate } from "../catalog.js";
import { caseForms, Names } from "../names.js";
import type { TableColumn, TableIndex, TableKind } from "../types.js";

const KINDS: Record<string, TableKind> = { v: "view", m: "materialized view", f: "foreign table" };
const KEYWORDS = "select word from pg_catalog.pg_get_keywords() where catcode <> 'U'";
const RELATIONS = `pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
  and c.relkind in ('r', 'p', 'v', 'm', 'f') and not pg_catalog.pg_is_other_temp_schema(n.oid)
  and pg_catalog.has_schema_privilege(n.oid, 'usage')`;
const OWN = "n.nspname not in ('pg_catalog', 'information_schema')";
const COMMENTS = "pg_catalog.pg_description d on d.classoid = 'pg_catalog.pg_class'::pg_catalog.regclass";

/** Before its first ANALYZE, a table has only the count that the statistics collector keeps. */
const ESTIMATES = `select t.oid::text, (
    select case when pg_catalog.bool_or(rows is not null) then pg_catalog.sum(rows) end from (
      select case when c.reltuples > 0 then c.reltuples::float8
        when pg_catalog.pg_stat_get_live_tuples(c.oid) > 0 then pg_catalog.pg_stat_get_live_tuples(c.oid)
        when c.reltuples = 0 and c.relkind <> 'f' then 0 end as rows
      from pg_catalog.pg_class c where c.oid = any (case when t.relkind = 'p' and t.reltuples <= 0
        then array(select inhrelid from pg_catalog.pg_inherits where inhparent = t.oid) else array[t.oid] end)) parts)
  from pg_catalog.pg_class t where t.oid = any ($1::oid[]) and t.relkind <> 'v'`;

/** The values of an enum are also given for an array of it, and for a domain over it. */
const COLUMNS = `select a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod), not (a.attnotnull or t.typnotnull),
    pg_catalog.pg_get_expr(d.adbin, d.adrelid), pg_catalog.to_json(a) ->> 'attgenerated', a.attidentity::text,
    pg_catalog.col_description(a.attrelid, a.attnum),
    (select pg_catalog.json_agg(enumlabel order by enumsortorder) from pg_catalog.pg_enum
      where enumtypid in (t.oid, t.typelem, t.typbasetype))
  from pg_catalog.pg_attribute a join pg_catalog.pg_type t on t.oid = a.atttypid
  left join pg_catalog.pg_attrdef d on d.adrelid = a.attrelid and d.adnum = a.attnum
  where a.attrelid = $1::oid and a.attnum > 0 and not a.attisdropped order by a.attnum`;
const IDENTITIES: Record<string, string> = { a: "always as identity", d: "by default as identity" };

const INDEXES = `select c.relname, i.indisprimary, i.indisunique, pg_catalog.pg_get_expr(i.indpred, i.indrelid, true),
    (select pg_catalog.json_agg(pg_catalog.pg_get_indexdef(i.indexrelid, k, true) order by k)
      from pg_catalog.generate_series(1, i.indnkeyatts) k), i.indexprs is null
  from pg_catalog.pg_index i join pg_catalog.pg_class c on c.oid = i.indexrelid
  where i.indrelid = $1::oid and (i.indisvalid or c.relkind = 'I') order by 1`;

const keySide = (table: string, columns: string) => `(select pg_catalog.json_build_array(n.nspname, c.relname,
    pg_catalog.pg_table_is_visible(c.oid), (select pg_catalog.json_agg(a.attname order by u.place)
      from pg_catalog.unnest(k.${columns}) with ordinality u (number, place)
      join pg_catalog.pg_attribute a on a.attrelid = c.oid and a.attnum = u.number))
  from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace where c.oid = k.${table})`;
/** The server copies a key for each partition. Only the copy that a described partition has is wanted. */
const FOREIGN_KEYS = `select k.conrelid = $1::oid, k.confrelid = $1::oid,
    ${keySide("conrelid", "conkey")}, ${keySide("confrelid", "confkey")}
  from pg_catalog.pg_constraint k left join pg_catalog.pg_constraint parent on parent.oid = k.conparentid
  where k.contype = 'f' and $1::oid in (k.conrelid, k.confrelid)
    and (parent.oid is null or $1::oid not in (parent.conrelid, parent.confrelid)) order by k.conname`;

export async function openCatalog(session: CatalogSession): Promise<EngineCatalog> {
  const rows = async (sql: string, ...params: Value[]) => (await session.read(sql, params)).rows;
  const keywords = new Set((await rows(KEYWORDS)).flat().map(String));
  const names = new Names({ quote: '"', keywords, ignoresCase: "unquoted" });
  const sideOf = (json: Value | undefined) => {
    const [schema, table, isVisible, columns]: [string, string, boolean, string[]] = JSON.parse(String(json));
    const partsNeeded = isVisible && !session.isSecond ? 1 : 2;
    return { name: names.of({ path: [schema, table], partsNeeded }), columns: columns.map(names.quote) };
  };
  return {
    names,
    async relations(named) {
      const list = named?.map((_, at) => `pg_catalog.lower($${at + 1}::text::name)`);
      const found = await rows(
        `select pg_catalog.current_database(), n.nspname, c.relname, pg_catalog.pg_table_is_visible(c.oid),
          c.relkind::text, d.description, c.oid::text, c.relispartition
        from ${RELATIONS} left join ${COMMENTS} and d.objoid = c.oid and d.objsubid = 0
        where ${list ? `pg_catalog.lower(c.relname) in (${list})` : OWN}`,
        ...(named ?? []),
      );
      return found.map(([database, schema, name, isVisible, kind, comment, id, isPart]) => ({
        path: [String(database), String(schema), String(name)],
        partsNeeded: isVisible ? 1 : 2,
        kind: KINDS[String(kind)] ?? "table",
        rows: null,
        comment: optionalText(comment),
        id,
        isPart: isPart === true,
      }));
    },
    searchColumns: (text) =>
      rows(
        `select pg_catalog.current_database(), n.nspname, c.relname, a.attname from ${RELATIONS}
        join pg_catalog.pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
        left join ${COMMENTS} and d.objoid = c.oid and d.objsubid = a.attnum
        where ${OWN} and not c.relispartition and (a.attname ~ $1::text or d.description ~ $1::text)
        order by a.attnum`,
        patternOf(text),
      ),
    async estimate(relations) {
      const found = await rows(ESTIMATES, `{${relations.map(({ id }) => id)}}`);
      const counts = new Map(found.map(([id, count]) => [id, count]));
      for (const relation of relations) relation.rows = rowEstimate(counts.get(relation.id));
    },
    async columns({ id = null }) {
      return (await rows(COLUMNS, id)).map(([name, type, nullable, value, isGenerated, identity, comment, values]) =>
        present<TableColumn>({
          name: names.quote(name),
          type: String(type),
          nullable: nullable === true,
          default: isGenerated ? undefined : optionalText(value),
          generated: isGenerated ? optionalText(value) : IDENTITIES[String(identity)],
          comment: optionalText(comment),
          values: values ? jsonList(values) : undefined,
        }),
      );
    },
    async details({ id = null, kind }) {
      const indexes = (await rows(INDEXES, id)).map(([name, isPrimary, unique, where, columns, isPlain]) => ({
        isPrimary,
        isKey: unique && isPlain && !where && !isPrimary,
        index: present<TableIndex>({
          name: names.quote(name),
          columns: jsonList(columns),
          unique: unique === true,
          where: optionalText(where),
        }),
      }));
      const keys = (await rows(FOREIGN_KEYS, id)).map(([isOutgoing, isIncoming, own, other]) => {
        const [{ name: table, columns }, to] = [sideOf(own), sideOf(other)];
        const key = { table, columns, referencedTable: to.name, referencedColumns: to.columns };
        return { isOutgoing, isIncoming, key };
      });
      const view = kind.endsWith("view") ? await rows("select pg_catalog.pg_get_viewdef($1::oid, true)", id) : [];
      return {
        primaryKey: indexes.find(({ isPrimary }) => isPrimary)?.index.columns ?? [],
        uniqueKeys: indexes.filter(({ isKey }) => isKey).map(({ index }) => index.columns),
        indexes: indexes.filter(({ isPrimary }) => !isPrimary).map(({ index }) => index),
        foreignKeys: keys.filter(({ isOutgoing }) => isOutgoing).map(({ key }) => key),
        referencedBy: keys.filter(({ isIncoming }) => isIncoming).map(({ key }) => key),
        ...(view[0] && { definition: String(view[0][0]).trim() }),
      };
    },
  };
}

/** Matches the text in any letter case. In the C locale, the server's own `lower` knows only the case of ASCII. */
function patternOf(text: string): string {
  const forms = Array.from(text, caseForms);
  return forms
    .map((cases) => (cases.length > 1 ? `[${cases.join("")}]` : cases.join("").replace(/[!-/:-@[-`{-~]/, "\\$&")))
    .join("");
}
