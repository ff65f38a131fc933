import type { Word } from "../../references.js";
import type { Use } from "./use.js";

/** A column's name in a statement. `*` stands for every column, as do `COLUMNS(…)` and `#2`. */
export interface Mention {
  name: string;
  table: string | undefined;
  use: Use;
  clause: string;
  item: Item;
  /** The index of the name among the words of its text. */
  at: number;
}

/** A part of a text that begins at a word. */
export interface Span {
  /** `ends` has the index of each closing bracket, by that of the opening one. */
  text: { words: Word[]; ends: ReadonlyMap<number, number> };
  start: number;
}

/** An item of a select list. Its name is known only at its end. */
export interface Item {
  name: string;
}

/** Something that a query takes rows from. */
export interface Source {
  /** A table, a view, a CTE or a path, in lower case. */
  name?: string;
  /** The table function, if it is one. Its `name` is then the path, where that is a plain value. */
  call?: string;
  query?: Query;
  alias?: string;
  /** The new names of its first columns. */
  columns?: string[];
}

/** One SELECT, or the part of another statement that is outside its subqueries. */
export class Query {
  readonly outer: Query | undefined;
  /** The query before the UNION, INTERSECT or EXCEPT that this one follows. */
  readonly previous: Query | undefined;
  /** The first query of a union, which names its columns. */
  readonly first: Query;
  readonly sources: Source[] = [];
  readonly mentions: Mention[] = [];
  /** The subqueries that are expressions. */
  readonly subqueries: { query: Query; use: Use; item: Item }[] = [];
  /** It is `undefined` if there is no select list, so that every column comes out. */
  items: Item[] | undefined;
  /** The columns that a star leaves out or replaces. */
  readonly excluded = new Set<string>();
  /** The uses of items by their index, as in `ORDER BY 2`, or of all items, as in DISTINCT. */
  readonly itemUses: { how: Use["how"]; index?: number }[] = [];
  /** The argument of each aggregate, if it is one word, or else an empty text. */
  readonly aggregated: string[] = [];
  /** The opening bracket of each aggregate, in the same order. */
  readonly aggregateCalls: Span[] = [];
  /** What follows each WHERE, HAVING and ON. */
  readonly conditions: (Span & { clause: string })[] = [];
  /** The texts that something is compared with. */
  readonly literals = new Set<string>();
  /** The words outside quotes. */
  readonly words = new Set<string>();
  hasStar = false;
  limit: number | undefined;

  constructor(outer?: Query, previous?: Query) {
    this.outer = outer;
    this.previous = previous;
    this.first = previous?.first ?? this;
  }

  has(...words: string[]): boolean {
    return words.some((word) => this.words.has(word));
  }
}
