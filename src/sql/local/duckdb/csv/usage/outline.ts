// Divides a text into its queries in one pass over its words, because DuckDB gives a syntax tree only for a SELECT.
import { unquoted, type Word } from "../../references.js";
import { dottedName, listAt } from "../scans.js";
import { type Item, Query, type Source, type Span } from "./query.js";
import { AGGREGATE, IGNORED, type Surroundings, useOf } from "./use.js";

const STARTS_QUERY = /^(select|from|with|values|pivot|unpivot|summarize|describe)$/;
const CLAUSE = /^(with|select|from|where|group|having|window|qualify|order|limit|on|using|set|values|returning|to)$/;
const BEFORE_TABLE = /^(from|join|summarize|describe|pivot|unpivot)$/;
const ENDS_LIST = /^(from|where|group|having|qualify|order|limit|union|intersect|except)$/;
const NAMES_NO_COLUMN = /^(|with|from|limit|to)$/;
/** Brackets after one of these words are not a call, and none of them is a column or an alias. */
const KEYWORD =
  /^(select|distinct|all|as|from|where|group|by|having|window|qualify|order|limit|offset|on|using|set|values|to|and|or|not|when|then|else|between|union|intersect|except|join|left|right|full|inner|outer|cross|natural|asof|semi|anti|positional|lateral|tablesample|returning)$/;

interface Frame extends Surroundings {
  query: Query;
  /** The brackets hold the whole query, and not an expression in it. */
  isQuery: boolean;
  /** The clause of the query that the brackets are in. */
  within: string;
  item: Item;
  /** The CTEs that end with these brackets, each with its name as `alias`. */
  ctes?: Source[];
  /** Takes the query when its brackets close. */
  owner?: { query?: Query };
}

export class Outline {
  /** Every query comes after those that it contains. The last one is the whole text. */
  readonly queries: Query[] = [];
  /** The CTEs that are in scope, by name, with the innermost last. */
  readonly #ctes = new Map<string, Source[]>();
  readonly #words: Word[];
  /** The index of the closing bracket, by that of the opening one. */
  readonly #ends = new Map<number, number>();
  readonly #outer: Frame[] = [];
  #frame = queryFrame(new Query());
  #expectsTable = false;

  constructor(words: Word[]) {
    this.#words = words;
    const open: number[] = [];
    for (const [at, { word }] of words.entries()) {
      if (/^([([{]|case)$/.test(word)) open.push(at);
      else if (/^([)\]}]|end)$/.test(word) && open.length > 0) this.#ends.set(open.pop() ?? 0, at);
    }
    const closing = new Set(this.#ends.values());
    for (const [at, word] of words.entries()) {
      if (this.#ends.has(at)) this.#open(at);
      else if (closing.has(at)) this.#close();
      else this.#read(word, at);
    }
    this.queries.push(this.#frame.query);
  }

  #word(at: number): string {
    return this.#words[at]?.word ?? "";
  }

  #spanAt(start: number): Span {
    return { text: { words: this.#words, ends: this.#ends }, start };
  }

  #open(at: number): void {
    const frame = this.#frame;
    const [before, end] = [this.#word(at - 1), this.#ends.get(at) ?? at];
    const isRound = this.#word(at) === "(";
    const beginsQuery = STARTS_QUERY.test(this.#word(at + 1));
    const isWhole = frame.isQuery && frame.within === "" && (beginsQuery || this.#word(at + 1) === "(");
    this.#outer.push(frame);
    if (isRound && (this.#expectsTable || isWhole || beginsQuery)) {
      const query = new Query(frame.query);
      const owner = this.#ownerOf(query, at, end, this.#expectsTable || isWhole);
      // Brackets in the place of a table may also hold a join.
      this.#expectsTable &&= !beginsQuery;
      this.#frame = { ...queryFrame(query, this.#expectsTable ? "from" : ""), owner };
      return;
    }
    const isCall = isRound && this.#words[at - 1]?.kind === "word" && !KEYWORD.test(before);
    const call = isCall || before === "not" ? before : this.#word(at) === "case" ? "case" : "";
    const first = isCall ? at - 1 : at;
    const result = useOf(this.#words, first, end, frame);
    if (call === "columns") this.#mention("*", first, end);
    if (AGGREGATE.test(call)) {
      frame.query.aggregated.push(this.#argumentOf(at, end));
      frame.query.aggregateCalls.push(this.#spanAt(at));
    }
    const changesStar =
      /^(replace|rename)$/.test(call) && frame.query.mentions.at(-1)?.name === "*" && this.#followsStar(at - 2);
    const isDistinctOn = before === "on" && this.#word(at - 2) === "distinct";
    const inner = { ...frame, isQuery: false, result };
    if (changesStar) this.#frame = { ...inner, call: undefined, item: { name: "" } };
    else this.#frame = { ...inner, call, clause: isDistinctOn ? "distinct" : "" };
  }

  /** The one column between two brackets, also in `count(distinct lower(t.name))`, or else an empty text. */
  #argumentOf(open: number, end: number): string {
    if (end === open + 1) return "*";
    const names = end - open > 8 ? [] : this.#words.slice(open + 1, end).map(({ name }) => name);
    return (
      /^(?:distinct\n)?(?:(?:lower|upper|trim)\n\(\n)?(?:.*\n\.\n)?(.*)(?:\n\))?$/.exec(names.join("\n"))?.[1] ?? ""
    );
  }

  /** Whether the word at `at` ends a star or its EXCLUDE, and so is not a comma before a call of `replace`. */
  #followsStar(at: number): boolean {
    return this.#word(at) === "*" || this.#word(at) === ")" || this.#word(at - 1) === "exclude";
  }

  #ownerOf(query: Query, at: number, end: number, isSource: boolean): { query?: Query } {
    const frame = this.#frame;
    if (isSource) return this.#addSource({}, end);
    if (frame.within === "with") return frame.ctes?.at(-1) ?? {};
    const use = this.#word(at - 1) === "exists" ? IGNORED : useOf(this.#words, at, end, frame);
    const subquery = {
      query,
      use: this.#word(at - 1) === "in" ? { ...use, how: "grouped" as const } : use,
      item: frame.item,
    };
    frame.query.subqueries.push(subquery);
    return subquery;
  }

  #close(): void {
    const { isQuery, query, owner, ctes = [] } = this.#frame;
    if (isQuery) for (const { alias = "" } of ctes) this.#ctes.get(alias)?.pop();
    if (isQuery) this.queries.push(query);
    if (isQuery && owner) owner.query = query;
    this.#frame = this.#outer.pop() ?? this.#frame;
    this.#expectsTable = false;
  }

  #read(token: Word, at: number): void {
    const { word, kind, text } = token;
    const frame = this.#frame;
    const { query } = frame;
    const [before, after] = [this.#word(at - 1), this.#word(at + 1)];
    const isCompared =
      /^(=|>|i?like|when)$/.test(before) || /^(where|on|having)$/.test(frame.within) || frame.call === "in";
    if (isCompared && text.startsWith("'")) query.literals.add(unquoted(text));
    if (kind === "word" && !/^(distinct from|or (replace|ignore))$/.test(`${word} ${after}`)) query.words.add(word);
    if (this.#expectsTable && kind !== "sign" && word !== "lateral" && !STARTS_QUERY.test(word)) this.#readTable(at);
    else if (!(frame.isQuery && before !== "." && this.#readStructure(word, at))) this.#readExpression(token, at);
  }

  #readExpression({ word, name, kind, text }: Word, at: number): void {
    const frame = this.#frame;
    const { query } = frame;
    const [before, after] = [this.#word(at - 1), this.#word(at + 1)];
    if (!frame.isQuery && /^(order|partition|distinct)$/.test(word) && after !== "from") frame.clause = word;
    if (frame.within === "with" && frame.isQuery && /^(with|recursive|,)$/.test(before) && word !== "recursive")
      this.#define(name, at);
    if (NAMES_NO_COLUMN.test(frame.within) || frame.call === "columns") return;

    if (word === "," && frame.call === undefined) this.#beginItem();
    else if (word === "*" && frame.call === undefined && /^(select|distinct|all|[,.])$/.test(before))
      query.mentions.push({ ...this.#placeOf("*", at), use: { how: "shown", edits: [] } });
    else if (word === "#") this.#mention("*", at, at + 1);
    else if (
      kind !== "sign" &&
      !text.startsWith("'") &&
      !KEYWORD.test(word) &&
      after !== "(" &&
      (after !== "." || this.#word(at + 3) === "(")
    )
      this.#readName(name, at);
  }

  #readName(name: string, at: number): void {
    const frame = this.#frame;
    const [before, after] = [this.#word(at - 1), this.#word(at + 1)];
    if (before === "exclude" || frame.call === "exclude") return void frame.query.excluded.add(name);
    if (before === ":" && this.#word(at - 2) === ":") return;
    const isLabel = after === ":" && this.#word(at + 2) !== ":";
    const followsValue = this.#words[at - 1]?.kind === "sign" ? before === ")" : !KEYWORD.test(before);
    const isInList = frame.call === undefined && frame.within === "select";
    const isAlias =
      before === "as" || isLabel || (isInList && followsValue && (/^(,|\)|;|)$/.test(after) || ENDS_LIST.test(after)));
    if (isInList && (isAlias || frame.item.name === "")) frame.item.name = name;
    if (isInList && isAlias && !frame.isQuery) frame.query.excluded.add(name);
    if (!isAlias) this.#mention(name, at, at);
  }

  /** Reads a word that is directly in a query. Returns whether the word is a part of the query's structure. */
  #readStructure(word: string, at: number): boolean {
    const frame = this.#frame;
    const { query } = frame;
    const [before, after] = [this.#word(at - 1), this.#word(at + 1)];
    if (before === "distinct" && /^(on|from)$/.test(word)) return true;
    if (/^(union|intersect|except)$/.test(word)) {
      this.queries.push(query);
      Object.assign(frame, queryFrame(new Query(query.outer, query)));
      if (after !== "all" || word !== "union") frame.query.itemUses.push({ how: "grouped" });
      return true;
    }
    if (word === "summarize" || word === "unpivot") query.itemUses.push({ how: "computed" });
    if (word === "natural" || (word === "distinct" && before === "select" && after !== "on"))
      query.itemUses.push({ how: "grouped" });
    if (/^(order|group)$/.test(frame.within) && /^(by|,)$/.test(before) && /^(all|\d+)$/.test(word)) {
      const how = frame.within === "order" ? "computed" : "grouped";
      query.itemUses.push(word === "all" ? { how } : { how, index: Number(word) - 1 });
    }
    if (word === "limit" && /^\d+$/.test(after) && !/^(%|percent)$/.test(this.#word(at + 2)))
      query.limit = Number(after);
    // After DELETE and MERGE, USING is followed by a table, and after PIVOT by aggregates.
    const usesTable = word === "using" && query.has("delete", "merge") && !query.has("join");
    const startsTable =
      BEFORE_TABLE.test(word) ||
      usesTable ||
      (word === "," && /^(from|on|using)$/.test(frame.within) && !query.has("pivot"));
    const clause = startsTable ? "from" : word === "using" && query.has("pivot") ? "select" : word;
    if (!CLAUSE.test(clause) || (word === "group" && after !== "by") || (word === "with" && frame.within !== ""))
      return false;
    frame.clause = frame.within = clause;
    this.#expectsTable = startsTable;
    if (/^(where|having|on)$/.test(clause)) query.conditions.push({ ...this.#spanAt(at + 1), clause });
    if (/^(select|set|values)$/.test(clause)) query.items ??= [];
    this.#beginItem();
    return true;
  }

  #define(name: string, at: number): void {
    const cte = { alias: name, ...this.#columnsAt(at + 1) };
    this.#frame.ctes ??= [];
    this.#frame.ctes.push(cte);
    if (!this.#ctes.get(name)?.push(cte)) this.#ctes.set(name, [cte]);
  }

  #beginItem(): void {
    const frame = this.#frame;
    frame.item = { name: "" };
    if (frame.isQuery && /^(select|set|values)$/.test(frame.within)) frame.query.items?.push(frame.item);
  }

  #readTable(at: number): void {
    const parts = dottedName(this.#words, at);
    const last = at + 2 * parts.length - 2;
    const end = this.#word(last + 1) === "(" ? this.#ends.get(last + 1) : undefined;
    const name = parts.join(".").toLowerCase();
    const path = this.#words[last + 2];
    const isPlain = path?.text.startsWith("'") && /^[,)]$/.test(this.#word(last + 3));
    // A CTE has no query while its own text is being read.
    const cte = this.#ctes.get(name)?.findLast(({ query }) => query);
    if (end === undefined) this.#addSource({ name, ...cte }, last);
    else this.#addSource({ call: this.#word(last), ...(path && isPlain && { name: path.name }) }, end);
    this.#expectsTable = false;
  }

  #addSource(source: Source, last: number): Source {
    const at = this.#word(last + 1) === "as" ? last + 2 : last + 1;
    const alias = this.#words[at];
    if (alias && alias.kind !== "sign" && !KEYWORD.test(alias.word))
      Object.assign(source, { alias: alias.name }, this.#columnsAt(at + 1));
    this.#frame.query.sources.push(source);
    return source;
  }

  #columnsAt(at: number): Pick<Source, "columns"> {
    if (this.#word(at) !== "(" || STARTS_QUERY.test(this.#word(at + 1))) return {};
    return { columns: listAt(this.#words, at).items.map(([first]) => first?.name ?? "") };
  }

  #placeOf(name: string, at: number) {
    const { within, item, query } = this.#frame;
    query.hasStar ||= name === "*";
    return {
      name,
      table: this.#word(at - 1) === "." ? this.#words[at - 2]?.name : undefined,
      clause: within,
      item,
      at,
    };
  }

  #mention(name: string, at: number, last: number): void {
    let first = at;
    while (this.#word(first - 1) === ".") first -= 2;
    this.#frame.query.mentions.push({ ...this.#placeOf(name, at), use: useOf(this.#words, first, last, this.#frame) });
  }
}

function queryFrame(query: Query, clause = ""): Frame {
  return { query, isQuery: true, call: undefined, clause, within: clause, result: IGNORED, item: { name: "" } };
}
