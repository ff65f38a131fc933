// Keeps an export from changing anything: a statement that cannot give rows is refused, and one that may write runs read-only.
import { HawserError } from "../../core/errors.js";
import { shorten } from "../../core/words.js";
import { DIALECTS, type Dialect, tokens, wordSet } from "../lex.js";
import type { Queryable } from "../materialize/types.js";

const QUERIES = wordSet("( select with values table");
const MAY_GIVE_ROWS = wordSet(`from pivot unpivot pivot_wider pivot_longer summarize show describe desc explain pragma
  call execute fetch check checksum help list`);
const WRITES = wordSet("insert update delete merge");
/** These are the usual rules. A session with others can be misread here, but never gains a right to write. */
const DIALECT_OF: Record<string, Dialect> = {
  sqlite: DIALECTS.sqlite,
  mysql: { quotes: "'\"`", backslashIn: `'"`, mysql: true },
};
const MAX_WORD_SHOWN = 30;

/** Returns the database as the export must query it. Throws if the statement is known to give no rows. */
export function sourceFor(database: Queryable, sql: string): Queryable {
  const { engine } = database;
  const dialect = DIALECT_OF[engine] ?? DIALECTS.duckdb;
  const words = Array.from(tokens(sql, dialect), ({ text }) => text.toLowerCase());
  const [first = ""] = words;
  const isQuery = QUERIES.has(first);
  if (!isQuery && !MAY_GIVE_ROWS.has(first)) throw notAQuery(shorten(first.toUpperCase(), MAX_WORD_SHOWN));
  if (first === "pragma" && words.includes("=")) throw notAQuery("A PRAGMA that sets a value");
  const isServer = engine === "postgres" || engine === "mysql";
  const hasInto = words.some((word, at) => word === "into" && !/^(\.|as|@)$/.test(words[at - 1] ?? ""));
  if (isServer && isQuery && hasInto) throw notAQuery("A statement with INTO");
  // On a server, `readOnly` takes a second connection, which lacks the session's temporary tables and its transaction.
  const readOnly = !isServer || !isQuery || words.some((word) => WRITES.has(word));
  return {
    engine,
    statements: (text) => database.statements(text),
    query: (text, options) => database.query(text, { ...options, readOnly }),
  };
}

export function noColumnsError(): HawserError {
  return new HawserError("QUERY_FAILED", "The statement gave no columns, so nothing was saved. Use a query.");
}

function notAQuery(subject: string): HawserError {
  const message = `${subject} is not a query, so it was not run and nothing was saved. Export a SELECT.`;
  return new HawserError("INVALID_OPTION", message);
}
