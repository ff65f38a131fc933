// Finds the tables that a statement names. It only serves hints, so a wrong guess costs no more than a hint.
import type { Steps } from "../../output/in-turns.js";
import { type Dialect, STEP_TOKENS, type Token, tokens, wordSet } from "../lex.js";
import { type NamePart, parseName } from "./names.js";

const BEFORE_TABLE = wordSet(
  "from join straight_join into update table view truncate using references describe desc summarize copy",
);
const BEFORE_NAME = wordSet("only lateral if not exists table ignore");
const ENDS_LIST = wordSet(
  "select where group order having limit set values returning union intersect except window qualify ;",
);
const FILE_READER = /^read_(csv|csv_auto|parquet|json|json_auto|ndjson)$/i;

export function* tablesIn(sql: string, dialect: Dialect): Steps<NamePart[][]> {
  const all = [...tokens(sql, dialect)];
  const word = (at: number) => all[at]?.text.toLowerCase() ?? "";
  const references: NamePart[][] = [];
  const defined = new Set<string>();
  /** Whether a comma comes before a table, for each level of brackets. */
  const isInList = [false];
  for (let at = 0; at < all.length; at++) {
    if (at % STEP_TOKENS === STEP_TOKENS - 1) yield;
    const current = word(at);
    const opensJoin = current === "(" && /^(from|join)$/.test(word(at - 1));
    if (current === "(") isInList.push(opensJoin);
    else if (current === ")") isInList.pop();
    else if (current === "from" || ENDS_LIST.has(current)) isInList.splice(-1, 1, current === "from");
    if (word(at + 1) === "as" && /^(\(|materialized)$/.test(word(at + 2))) defined.add(current);
    const isIndexed = current === "on" && /^create (unique )?index/.test(`${word(0)} ${word(1)} ${word(2)}`);
    if (!(BEFORE_TABLE.has(current) || opensJoin || isIndexed || (current === "," && isInList.at(-1)))) continue;
    let from = at + 1;
    while (BEFORE_NAME.has(word(from))) from++;
    // A reader with options may give other columns than the bare file does.
    if (FILE_READER.test(word(from)) && word(from + 3) === ")") from += 2;
    const parts: NamePart[] = [];
    for (let part = partOf(all[from]); part; part = word(from - 1) === "." ? partOf(all[from]) : undefined) {
      parts.push(part);
      from += word(from + 1) === "." ? 2 : 1;
    }
    const isDefined = parts.length === 1 && defined.has(word(from - 1));
    if (parts.length > 0 && !isDefined) references.push(parts);
  }
  return references;
}

function partOf(token: Token | undefined): NamePart | undefined {
  if (!token || token.kind === "sign") return undefined;
  const { text } = token;
  return text.startsWith("'")
    ? { text: text.slice(1, -1).replaceAll("''", "'"), isQuoted: true }
    : parseName(text)?.[0];
}
