// Follows the damage of one misread from its file through a statement's queries, to see whether it reaches the answer.
import type { ColumnDamage, Damage, ExtraRow } from "../damage.js";
import { afterShowing, countsRow, dropsRow, spoils } from "./effects.js";
import type { Item, Mention, Query, Source } from "./query.js";
import { resultOfCall } from "./text-tests.js";
import type { Use } from "./use.js";

/** How many queries outwards a correlated column is looked for. */
const MAX_CORRELATION = 8;

/** The damage in a set of rows. */
export class Damaged {
  readonly columns = new Map<string, Set<ColumnDamage>>();
  readonly rows = new Set<ExtraRow>();
  /** For a row of totals, the columns that show its label, each with its text. */
  readonly labels = new Map<ExtraRow, [string, string][]>();

  static of(damages: Damage[]): Damaged {
    const table = new Damaged();
    for (const damage of damages) {
      if (damage.to === "rows" && damage.totals)
        table.labels.set(damage, [[damage.totals.column.toLowerCase(), damage.totals.label]]);
      if (damage.to === "rows") table.rows.add(damage);
      else if (damage.to !== "table") table.add(damage.column.toLowerCase(), [damage]);
    }
    return table;
  }

  add(column: string, damages: Iterable<ColumnDamage>): void {
    for (const damage of damages) this.columns.set(column, (this.columns.get(column) ?? new Set()).add(damage));
  }

  include(other: Damaged): this {
    for (const [column, damages] of other.columns) this.add(column, damages);
    for (const row of other.rows) this.rows.add(row);
    for (const [row, labels] of other.labels) this.labels.set(row, labels);
    return this;
  }

  get all(): ColumnDamage[] {
    return [...this.columns.values()].flatMap((damages) => [...damages]);
  }
}

/** Returns the file's own damage for a source that reads the file, or else the definitions that the source stands for. */
export type Resolve = (source: Source) => Damaged | Source[];

/** The damage in the sources of a query. */
interface Input {
  all: Damaged;
  first?: Damaged;
  byTable: Map<string, Damaged>;
}

export class Flow {
  /** Whether a query that has been followed uses the damage in a way that changes its answer. */
  isSpoiled = false;
  readonly #resolve: Resolve;
  readonly #inputs = new Map<Query, Input>();
  readonly #outputs = new Map<Query, Damaged>();

  constructor(resolve: Resolve) {
    this.#resolve = resolve;
  }

  /** The damage in the rows that a query gives. */
  outputOf(query: Query): Damaged {
    const known = this.#outputs.get(query);
    if (known) return known;
    const output = new Damaged();
    // A lateral subquery leads back to the query around it.
    this.#outputs.set(query, output);
    const input = this.#inputOf(query).all;
    if (!query.items && !query.has("delete"))
      for (const [column, damages] of input.columns) output.add(column, damages);
    const shown = query.mentions.filter(({ use }) => use.how === "shown");
    for (const mention of shown) this.#show(query, mention, output);
    for (const { query: inner, use, item } of query.subqueries)
      this.#use(query, this.outputOf(inner).all, use, output, item);
    for (const row of input.rows) {
      const mentions = query.mentions.filter(({ table }) => this.#tableOf(query, table).rows.has(row));
      const isFirst = this.#inputOf(query).first?.rows.has(row) ?? true;
      const labels = input.labels.get(row) ?? [];
      const renamed = renamedLabels(mentions, new Map(labels));
      const starred = !query.items || query.hasStar ? labels.filter(([name]) => !query.excluded.has(name)) : [];
      output.labels.set(row, [...new Map([...renamed, ...starred])]);
      // In the query's own conditions, a column hides an alias of the same name.
      if (dropsRow(row, query, { mentions, isFirst, labels: new Map([...renamed, ...labels]) })) continue;
      if (countsRow(row, query)) this.isSpoiled = true;
      else if (query.aggregated.length === 0) output.rows.add(row);
    }
    if (query.previous) this.#unite(query, query.previous, output);
    const names = new Set((query.has("order") ? query.first.items : [])?.map(({ name }) => name));
    for (const mention of query.mentions) {
      if (mention.use.how === "shown") continue;
      // Only in ORDER BY does an alias hide a column of the same name.
      const isAlias = mention.clause === "order" && !mention.table && names.has(mention.name);
      const damages = isAlias ? output.columns.get(mention.name) : this.#damagesOf(query, mention, output);
      this.#use(query, damages ?? [], mention.use, output, mention.item);
    }
    const atPosition = this.#atPosition(query.first, output);
    // After a star, every position stands for all columns.
    const itemUses = query.first.hasStar
      ? new Map(query.itemUses.map((use) => [use.how, use])).values()
      : query.itemUses;
    for (const { how, index } of itemUses) {
      const damages = index === undefined ? output.all : atPosition(index);
      this.#use(query, damages, { how, edits: [] }, output, { name: "" });
    }
    return output;
  }

  #show(query: Query, mention: Mention, output: Damaged): void {
    const { name, table, use, item } = mention;
    if (name !== "*") this.#use(query, this.#damagesOf(query, mention, output), use, output, item);
    else
      for (const [column, damages] of this.#tableOf(query, table).columns)
        if (!query.excluded.has(column)) this.#use(query, damages, use, output, { name: column });
  }

  #use(query: Query, damages: Iterable<ColumnDamage>, use: Use, output: Damaged, item: Item): void {
    const all = [...damages];
    if (use.how === "shown")
      output.add(
        item.name,
        all.flatMap((damage) => afterShowing(damage, use) ?? []),
      );
    else this.isSpoiled ||= all.some((damage) => spoils(damage, use, query));
  }

  #damagesOf(query: Query, { name, table }: Mention, output: Damaged): Iterable<ColumnDamage> {
    const input = this.#tableOf(query, table);
    if (name === "*") return input.all;
    return input.columns.get(name) ?? (table ? undefined : output.columns.get(name)) ?? [];
  }

  #tableOf(query: Query, table: string | undefined): Damaged {
    let scope: Query | undefined = query;
    for (let depth = 0; scope && depth < MAX_CORRELATION; depth++, scope = scope.outer) {
      if (table === undefined && scope.sources.length > 0) return this.#inputOf(scope).all;
      const found = table === undefined ? undefined : this.#inputOf(scope).byTable.get(table);
      if (found) return found;
    }
    return this.#inputOf(query).all;
  }

  #inputOf(query: Query): Input {
    const known = this.#inputs.get(query);
    if (known) return known;
    const input: Input = { all: new Damaged(), byTable: new Map() };
    this.#inputs.set(query, input);
    for (const source of query.sources) {
      const damaged = this.#read(source);
      input.all.include(damaged);
      input.first ??= damaged;
      // DuckDB names a file's table after the file.
      const table =
        source.alias ??
        source.name
          ?.replace(/^.*\/|\.([ct]sv|xlsx|parquet|json).*$/g, "")
          .split(".")
          .at(-1);
      if (table !== undefined) input.byTable.set(table, damaged);
    }
    return input;
  }

  #read(source: Source): Damaged {
    const { query, columns } = source;
    const found = query ? this.outputOf(query) : this.#resolve(source);
    const damaged = Array.isArray(found)
      ? found.reduce((all, one) => all.include(this.#read(one)), new Damaged())
      : found;
    if (!columns) return damaged;
    const renamed = new Damaged().include(damaged);
    const atPosition = this.#atPosition(query?.first, damaged);
    for (const [index, name] of columns.entries()) renamed.add(name, atPosition(index));
    return renamed;
  }

  /** The columns of a union have the names that its first query gives them. */
  #unite(query: Query, previous: Query, output: Damaged): void {
    const atPosition = this.#atPosition(query, output);
    const names = previous.first.items?.map(({ name }) => name) ?? [];
    const damages = names.map((_, index) => [...atPosition(index)]);
    for (const [index, name] of names.entries()) output.add(name, damages[index] ?? []);
    output.include(this.outputOf(previous));
  }

  /** Where a star or a file decides the order of the columns, any damaged column may be at any position. */
  #atPosition(query: Query | undefined, output: Damaged): (index: number) => Iterable<ColumnDamage> {
    const items = query?.hasStar ? undefined : query?.items;
    const all = items ? [] : output.all;
    return (index) => (items ? (output.columns.get(items[index]?.name ?? "") ?? []) : all);
  }
}

/** The items of a select list that show a row's label, each with the text that it shows. */
function renamedLabels(mentions: Mention[], labels: ReadonlyMap<string, string>): [string, string][] {
  return mentions.flatMap(({ name, use, item }) => {
    let text = use.how === "shown" ? labels.get(name) : undefined;
    for (const edit of use.edits.toReversed()) {
      const edited = resultOfCall(edit, [text]);
      text = typeof edited === "string" ? edited : undefined;
    }
    return text === undefined ? [] : [[item.name, text] as [string, string]];
  });
}
