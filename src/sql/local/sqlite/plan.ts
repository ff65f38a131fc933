import { HawserError } from "../../../core/errors.js";
import { DIALECTS, tokens } from "../../lex.js";
import { type FileLimit, refusedFileError } from "../file-limit.js";
import { readOnlyError } from "../helper/engine.js";
import type { Access, Effect } from "../protocol.js";
import type { AuthorizerAction } from "./actions.js";
import * as actions from "./actions.js";
import { confinedAttach } from "./attach.js";
import type { SqliteConnection, SqliteStatement } from "./connection.js";
import { attachRefusal } from "./file-limit.js";
import { effectOfPragma, movesFiles, type Pragma } from "./pragmas.js";
import type { SqliteState } from "./state.js";

export interface StatementContext {
  connection: SqliteConnection;
  state: SqliteState;
  access: Access;
  interruptFile: string;
  limit?: FileLimit | undefined;
}

/** A statement that its connection is allowed to run. No part of it has taken effect. */
export interface StatementPlan {
  effect: Effect;
  /** A PRAGMA can act as it is prepared, so it is not really prepared until this is called. */
  prepare(): SqliteStatement;
  pragma?: Pragma;
  /** The only file that the statement may attach. */
  attaches?: string;
  /** The statement is an INSERT, UPDATE or DELETE. */
  changesRows?: boolean;
  /** The statement inserts into one table, and sets off no trigger. */
  onlyInserts?: boolean;
  vacuums?: boolean;
  /** Why the running statement was kept from a file. SQLite itself says only "authorization denied". */
  refusal?: HawserError | undefined;
}

const CHANGES_ROWS = ["insert", "replace", "update", "delete", "with"];
const SECOND_STATEMENT = "The text holds more than one statement, so none was run. Send them one by one.";

/** Has SQLite parse a statement, and classifies it by the actions that the authorizer reports. */
export function planOf(context: StatementContext, sql: string): StatementPlan {
  const { connection, access } = context;
  const words = firstWords(sql);
  const explains = words[0] === "explain";
  const verb = words[explains ? (words[1] === "query" ? 3 : 1) : 0] ?? "";
  let { statement, seen } = probe(connection, sql, verb === "pragma");
  refuseSecondStatement(sql, statement);
  if (verb === "pragma") return planPragma(context, sql, seen);
  const prepare = () => statement;
  if (explains) return { effect: "read", prepare };

  // The authorizer is not called for a VACUUM until it runs.
  if (verb === "vacuum") {
    if (access === "read" || (access === "tables" && words.includes("into")))
      throw readOnlyError("VACUUM writes a file");
    return { effect: "write", prepare, vacuums: true };
  }
  const attach = seen.find(({ code }) => code === actions.ATTACH);
  const refusal = attach && context.limit && attachRefusal(context.limit, attach.first, access === "write");
  if (refusal) throw refusal;
  if (attach && access !== "write") {
    const { text, uri } = confinedAttach(sql, attach.first);
    return { effect: "state", attaches: uri, prepare: () => probe(connection, text, false).statement };
  }
  if (attach) return { effect: "write", prepare };

  const givesRows = statement.columns().length > 0;
  // A virtual table prepares its own writes when it is first used. A second probe reports only the statement's.
  if (changedSchemas(seen).length > 0 && (givesRows || access !== "write")) {
    ({ statement, seen } = probe(connection, sql, false));
  }
  const changed = changedSchemas(seen);
  const file = changed.find((schema) => !context.state.isInMemory(schema));
  if (file !== undefined && access !== "write") {
    const target = file === "main" ? "the database" : `the attached database ${file}`;
    throw readOnlyError(`The statement would change ${target}`);
  }
  const commits = seen.some(
    ({ code, first }) =>
      (code === actions.TRANSACTION && first === "COMMIT") || (code === actions.SAVEPOINT && first === "RELEASE"),
  );
  const writes = changed.some((schema) => schema !== "temp") || (commits && access !== "read");
  const effect = writes ? "write" : changed.length > 0 || !givesRows ? "state" : "read";
  const acts = seen.filter(({ code }) => code !== actions.READ);
  const onlyInserts = acts[0]?.code === actions.INSERT && acts.slice(1).every(isOwnSelect);
  return { effect, prepare, onlyInserts, changesRows: changed.length > 0 && CHANGES_ROWS.includes(verb) };
}

function probe(connection: SqliteConnection, sql: string, isPragma: boolean) {
  const seen: AuthorizerAction[] = [];
  const statement = connection.prepare(sql, (action) => {
    if (action.code === actions.FUNCTION && /^(load_extension$|hawser_)/.test(action.second ?? "")) return actions.DENY;
    seen.push(action);
    return isPragma && action.code === actions.PRAGMA ? actions.IGNORE : actions.ALLOW;
  });
  return { statement, seen };
}

/** SQLite reports the rows of a VALUES as SELECTs. */
function isOwnSelect({ code, trigger }: AuthorizerAction): boolean {
  return code === actions.SELECT && !trigger;
}

function changedSchemas(seen: AuthorizerAction[]): string[] {
  // For a temporary trigger on a table of a file, SQLite also reports an insert into that file's schema, and makes none.
  if (seen.some(({ code }) => code === actions.CREATE_TEMP_TRIGGER)) return ["temp"];
  return [...new Set(seen.flatMap((action) => actions.schemaChangedBy(action) ?? []))];
}

function planPragma(
  { connection, access, limit }: StatementContext,
  sql: string,
  seen: AuthorizerAction[],
): StatementPlan {
  const action = seen.find(({ code }) => code === actions.PRAGMA);
  const name = action?.first?.toLowerCase() ?? "";
  const pragma = { name, value: action?.second ?? null, schema: action?.schema ?? null };
  const effect = effectOfPragma(pragma);
  if (limit && movesFiles(pragma))
    throw refusedFileError(`PRAGMA ${name} could put files outside the folders of ${limit.option}, so it is refused.`);
  if ((access === "read" && effect === "write") || (access !== "write" && movesFiles(pragma))) {
    throw readOnlyError(`PRAGMA ${name} could change a file`);
  }
  return { effect, pragma, prepare: () => connection.prepare(sql, () => actions.ALLOW) };
}

/** SQLite prepares only the first statement of a text. Its own copy of the text shows where it stopped. */
function refuseSecondStatement(sql: string, statement: SqliteStatement): void {
  if (!sql.includes(";")) return;
  const taken = [...tokens(statement.expandedSQL ?? "", DIALECTS.sqlite)];
  if (taken.length > 0 && taken.at(-1)?.text !== ";") return;
  let ends = taken.filter(({ text }) => text === ";").length;
  for (const { text } of tokens(sql, DIALECTS.sqlite)) {
    if (text === ";") ends--;
    else if (ends <= 0) throw new HawserError("QUERY_FAILED", SECOND_STATEMENT);
  }
}

/** Four words are enough for `explain query plan pragma`, and for `vacuum main into`. */
function firstWords(sql: string): string[] {
  const words: string[] = [];
  for (const { text } of tokens(sql, DIALECTS.sqlite)) if (text !== ";" && words.push(text.toLowerCase()) === 4) break;
  return words;
}
