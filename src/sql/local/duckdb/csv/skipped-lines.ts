// DuckDB's CSV reader guesses which lines are titles, comments and headers, and silently drops them.
import type { Connection } from "@duckdb/node-bindings";
import { type ClassifiedStatement, interruptible } from "../execute.js";
import type { DuckdbInstance } from "../instance.js";
import { unquoted, wordsOf } from "../references.js";
import { queryRows } from "../results.js";
import { type DuckdbSessionState, has } from "../state.js";
import { scanOfCopy } from "./copy.js";
import { CsvInspection, uncheckedWarning } from "./inspection.js";
import { explainingMisreads, type WarningStatement } from "./misreads.js";
import { Reliance } from "./reliance.js";
import type { CsvScan, TextsOf } from "./scans.js";
import { findScans, type SearchContext } from "./search.js";
import { withParams, withVariables } from "./substitute.js";

const MAX_WARNINGS = 10;

export interface CsvSession extends SearchContext {
  instance: DuckdbInstance;
  transaction: DuckdbSessionState["transaction"];
}

type CsvStatement = Pick<ClassifiedStatement, "sql" | "params" | "classification"> & WarningStatement;
type FindScans = (textsOf: TextsOf) => Promise<CsvScan[]>;

/** Runs a statement, and reports the lines of CSV files that did not become rows, and the values that were misread. */
export async function warnOfSkippedLines<T>(session: CsvSession, statement: CsvStatement, run: () => T) {
  const { sql, params, signal, classification, output } = statement;
  const copies = has(classification.followUps, "copy from");
  if (session.transaction === "aborted" || !(copies || has(classification.followUps, "csv"))) return run();
  const text = withParams(sql, params);
  const warn = (messages: string[]) => {
    for (const message of limitWarnings(messages)) output.warn({ code: "ROWS_SKIPPED", message });
  };
  if (copies) {
    // Only a COPY that has succeeded is known to have a table that can be described.
    const outcome = await run();
    const find = async () => scanOfCopy(await withVariables(wordsOf(text), session.connection), session.connection);
    const { losses, unchecked } = await inspect(session, signal, find).catch((error: unknown) => ({
      losses: [],
      unchecked: [uncheckedWarning("the file", error)],
    }));
    warn([...losses, ...unchecked]);
    return outcome;
  }
  // Any other statement may overwrite the file that it reads, so its files are inspected before it runs.
  const followed: string[] = [];
  const { losses, unchecked, guessed } = await inspect(session, signal, async (textsOf) => {
    const { scans, texts } = await findScans(text, session, textsOf);
    followed.push(...texts);
    return scans;
  });
  warn(losses);
  const reliance = new Reliance(followed, classification.effect !== "read");
  const outcome = await explainingMisreads(session.instance, guessed, reliance, statement, run);
  // These warnings wait for success, because a failed statement's own error explains why a file could not be inspected.
  warn(unchecked);
  return outcome;
}

async function inspect({ instance, connection, transaction }: CsvSession, signal: AbortSignal, find: FindScans) {
  // A failure on the session's own connection would abort its transaction.
  const separate = await instance.connect();
  const texts = (expression: string) => textsOf(transaction === "none" ? connection : separate, expression);
  const inspection = new CsvInspection(separate, signal);
  try {
    await interruptible(separate, signal, async () => {
      for (const scan of await find(texts)) await inspection.inspect(scan, texts);
    });
    return inspection;
  } finally {
    instance.disconnect(separate);
  }
}

async function textsOf(connection: Connection, expression: string): Promise<string[]> {
  const [only, second] = wordsOf(expression);
  if (only?.text.startsWith("'") && !second) return [unquoted(only.text)];
  const [[json = "null"] = []] = await queryRows(connection, `select system.main.to_json(${expression})`);
  return [JSON.parse(json) as unknown].flat().map(String);
}

function limitWarnings(messages: string[]): string[] {
  const all = [...new Set(messages)];
  const more = all.splice(MAX_WARNINGS).length;
  return more > 0 ? [...all, `There are ${more} more warnings of skipped lines, which were left out.`] : all;
}
