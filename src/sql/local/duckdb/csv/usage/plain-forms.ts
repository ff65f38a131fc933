// Two forms of statement that the general rules would refuse although the answer is right. Each is matched word by word.
import { identifier } from "../../../../quote.js";
import { type Word, wordsOf } from "../../references.js";
import type { ExtraRow, FileLayout, Misread } from "../damage.js";
import { listAt } from "../scans.js";

const FAILS_FOR_NULL = /^(is not null|([<>=]|[<>!] =|< >) ('[^']*'|\d+))$/;
const AFTER_POSITION = /^(,|asc|desc|nulls|limit|offset|)$/;

/** Returns a statement and a misread that can be judged in place of these, or `undefined` if neither form fits. */
export function inPlainForm(sql: string, misread: Misread): { sql: string; misread: Misread } | undefined {
  const { layout, damages } = misread;
  const words = wordsOf(sql).filter(({ word }) => word !== ";");
  const from = layout && onlyFrom(words);
  if (!layout || !from) return undefined;
  const totals = damages.flatMap((damage) => (damage.to === "rows" && damage.totals ? damage : []));
  // The label in a row of totals can turn a column into text, which then sorts in another order.
  if (totals.length === 0) {
    const named = withNamesForPositions(sql, words, from, layout);
    return named === undefined ? undefined : { sql: named, misread };
  }
  const filtered = new Set<object>(totals.filter((row) => filtersOut(row, words, from, layout)));
  if (filtered.size === 0) return undefined;
  return { sql, misread: { ...misread, damages: damages.filter((damage) => !filtered.has(damage)) } };
}

/** The index of FROM, if the statement is one SELECT whose first source is the plain path of one file. */
function onlyFrom(words: Word[]): number | undefined {
  const isQueryWord = ({ word }: Word, at: number) =>
    word === "select" || (word === "from" && words[at - 1]?.word !== "distinct");
  const from = words.findLastIndex(isQueryWord);
  const isSingle = words[0]?.word === "select" && words.filter(isQueryWord).length === 2;
  return isSingle && words[from]?.word === "from" && /^'[^*?[=]*'$/.test(words[from + 1]?.text ?? "")
    ? from
    : undefined;
}

/** In `SELECT * FROM 'file' … ORDER BY 2`, a position is that of the file's column. */
function withNamesForPositions(sql: string, words: Word[], from: number, { columns }: FileLayout): string | undefined {
  const word = (at: number) => words[at]?.word ?? "";
  if (from !== 2 || word(1) !== "*" || !/^(where|order)$/.test(word(4))) return undefined;
  let [named, copied, depth, isInOrder] = ["", 0, 0, false];
  for (const [at, { start, end }] of words.entries()) {
    if (/^[([{]$/.test(word(at))) depth++;
    if (/^[)\]}]$/.test(word(at))) depth--;
    if (depth !== 0) continue;
    isInOrder ||= word(at) === "order";
    const isAlone = isInOrder && /^(by|,)$/.test(word(at - 1)) && AFTER_POSITION.test(word(at + 1));
    const column = isAlone && /^\d+$/.test(word(at)) ? columns[Number(word(at)) - 1] : undefined;
    if (!column) continue;
    named += `${sql.slice(copied, start)} ${identifier(column.name)} `;
    copied = end;
  }
  return copied > 0 ? named + sql.slice(copied) : undefined;
}

/** Whether the statement is `SELECT … FROM 'file'`, and each item is an aggregate with a FILTER that the row fails. */
function filtersOut({ totals }: ExtraRow, words: Word[], from: number, { columns, isWhole }: FileLayout): boolean {
  if (!totals || !isWhole || words.length !== from + 2) return false;
  const isColumn = (word: Word | undefined, name: string) =>
    word?.name === name.toLowerCase() && (word.kind === "word" || word.text.startsWith('"'));
  // The row may have turned a column into text, and its label's column most of all.
  const isTyped = (word: Word | undefined) =>
    columns.some(({ name, type }) => isColumn(word, name) && type !== "VARCHAR");
  const rejectsRow = ([column, ...test]: Word[]) =>
    totals.blank.some((name) => isColumn(column, name)) && FAILS_FOR_NULL.test(test.map(({ word }) => word).join(" "));
  return listAt(words.slice(0, from), 0).items.every((item) => {
    const word = (at: number) => item[at]?.word ?? "";
    const close = item.findIndex((one, at) => at > 4 && one.word === ")");
    return (
      [1, 3, 4, 5, 6].map(word).join(" ") === "( ) filter ( where" &&
      (isTyped(item[2]) || (word(0) === "count" && word(2) === "*")) &&
      close > 0 &&
      rejectsRow(item.slice(7, close)) &&
      (item.length === close + 1 || (item.length === close + 3 && word(close + 1) === "as"))
    );
  });
}
