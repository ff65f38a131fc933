// Connects a statement with the views, macros and files that it names. Its words are the only evidence.
import { type Word, wordsOf } from "../../references.js";
import type { Misread } from "../damage.js";
import { SAMPLE_ROWS } from "../regular.js";
import { listAt } from "../scans.js";
import { Damaged, Flow } from "./flow.js";
import { Outline } from "./outline.js";
import { Query, type Source } from "./query.js";

const READER = /^read_(csv\w*|single_csv_file|xlsx)$/;
const MAKES_ROWS = /^(range|generate_series|unnest|read_\w+|parquet_\w+|glob)$/;
const PASSES_SAMPLE = [
  "where",
  "order",
  "group",
  "distinct",
  "join",
  "over",
  "offset",
  "sample",
  "tablesample",
  "summarize",
  "pivot",
];

export class StatementUsage {
  /** Each query comes after those that it contains, so that following them in order needs no deep recursion. */
  readonly #queries: Query[];
  readonly #statement: Query;
  /** The views, by name. */
  readonly #named = new Map<string, Source[]>();
  /** The texts of macros, prepared statements and `query()`. */
  readonly #unnamed: Source[] = [];

  constructor(texts: string[]) {
    const outlines = texts.map((text, index) => {
      const words = wordsOf(text);
      const outline = new Outline(words);
      const whole = { ...viewIn(words), query: outline.queries.at(-1) ?? new Query() };
      if (index > 0) this.#define(whole);
      return outline;
    });
    this.#queries = outlines.toReversed().flatMap(({ queries }) => queries);
    this.#statement = this.#queries.at(-1) ?? new Query();
    if (this.#statement.has("execute") && this.#statement.sources.length === 0)
      this.#statement.sources.push({ call: "execute" });
  }

  get isPreview(): boolean {
    const readsOn = (query: Query) => query.has(...PASSES_SAMPLE) || query.aggregated.length > 0;
    return this.#limit() < SAMPLE_ROWS && !this.#queries.some(readsOn);
  }

  isSpoiledBy({ damages, files }: Misread, stores: boolean): boolean {
    if (!stores && this.#limit() === 0) return false;
    if (damages.some(({ to }) => to === "table")) return true;
    const damaged = Damaged.of(damages);
    const names = new Set(files.map((file) => file.toLowerCase().replace(/^.*\//, "")));
    const isFile = ({ name: path, call }: Source) => {
      if (call !== undefined && !READER.test(call)) return false;
      return (
        path === undefined ||
        /[*?[]/.test(path) ||
        names.has(path.replace(/^.*\//, "")) ||
        (call !== undefined && !/\.\w+$/.test(path))
      );
    };
    // If the file is named in a way that is not understood, any source may be the file.
    const isNamed = this.#queries.some(({ sources }) => sources.some((source) => !source.query && isFile(source)));
    const flow = new Flow((source) =>
      isFile(source) ? damaged : (this.#definitionsOf(source) ?? (isNamed ? [] : damaged)),
    );
    for (const query of this.#queries) flow.outputOf(query);
    const { all, rows } = flow.outputOf(this.#statement);
    const isWrong = all.some(({ to }) => to === "values" || (stores && to === "type"));
    return flow.isSpoiled || isWrong || (stores && rows.size > 0);
  }

  #define(source: Source): void {
    if (source.alias === undefined) this.#unnamed.push(source);
    else if (!this.#named.get(source.alias)?.push(source)) this.#named.set(source.alias, [source]);
  }

  #definitionsOf({ name = "", call }: Source): Source[] | undefined {
    if (call === undefined) return this.#named.get(name) ?? this.#named.get(name.replace(/^.*\./, ""));
    if (call === "query_table") return [...this.#named.values()].flat();
    return MAKES_ROWS.test(call) || this.#unnamed.length === 0 ? undefined : this.#unnamed;
  }

  /** The limit of the statement, or of the only query that it reads. */
  #limit(): number {
    let query: Query | undefined = this.#statement;
    while (query && query.limit === undefined && query.aggregated.length === 0 && !query.previous)
      query = query.sources.length === 1 ? query.sources[0]?.query : undefined;
    return query?.limit ?? Infinity;
  }
}

/** The name and the column names of a view, from the definition that the catalog gives. */
function viewIn(words: Word[]): Source {
  const start = words[0]?.word === "create" ? words.findIndex(({ word }) => word === "view") : -1;
  if (start < 0) return {};
  const end = words.findIndex(({ word }, at) => at > start && (word === "as" || word === "("));
  const columns = words[end]?.word === "(" && listAt(words, end).items.map(([first]) => first?.name ?? "");
  return { alias: words[end - 1]?.name ?? "", ...(columns && { columns }) };
}
