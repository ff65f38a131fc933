// Checks a call's SQL before any of it runs. A long script is read in steps, and other calls are served between them.
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { inTurns, type Steps } from "../../output/in-turns.js";
import { type Dialect, STEP_TOKENS } from "../../sql/lex.js";
import { mayHideLines, Splitter } from "../../sql/split.js";
import type { ToolCall } from "../tool.js";
import type { ServedDatabase } from "./databases.js";

/** Each later pass over a statement takes one turn of the event loop, and this bounds that turn. */
export const MAX_STATEMENT_TOKENS = 100_000;
/** Long strings and comments are few tokens, so a step also ends after this many characters. */
const STEP_CHARACTERS = 512 * 1024;

/** Refuses SQL by throwing. */
export type SqlGuard = (engine: string, sql: string) => Steps<void>;
export type GuardedCall = ToolCall & { guard?: SqlGuard };

interface SqlRequest {
  sql: string | undefined;
  /** The call allows one statement, and so the whole text will be split at once. */
  isOneStatement: boolean;
}

const latestChecks = new WeakMap<ServedDatabase, Promise<unknown>>();

/** Calls on one database are admitted in their order, so that a short query cannot overtake the script before it. */
export function admit(database: ServedDatabase, { sql, isOneStatement }: SqlRequest, call: GuardedCall): Promise<void> {
  function* checks(text: string): Steps<void> {
    yield* refuseLongStatements(text, database.dialect, isOneStatement);
    if (call.guard) yield* call.guard(database.engine, text);
  }
  function* untilCancelled(): Steps<void> {
    // The call may have been cancelled while it waited for the checks of an earlier one.
    call.signal.throwIfAborted();
    for (const _ of sql === undefined ? [] : checks(sql)) {
      yield;
      call.signal.throwIfAborted();
    }
  }
  const admitted = Promise.resolve(latestChecks.get(database)).then(() => inTurns(untilCancelled()));
  latestChecks.set(database, settled(admitted));
  return admitted;
}

function* refuseLongStatements(sql: string, first: Dialect, isOneStatement: boolean): Steps<void> {
  if (sql.length <= MAX_STATEMENT_TOKENS) return;
  yield;
  const countsWholeText = isOneStatement || mayHideLines(sql, first);
  let [count, countBefore, furthest] = [0, 0, -1];
  function onPiece(start: number): void {
    if (start <= furthest) return;
    furthest = start;
    if (++count - countBefore <= MAX_STATEMENT_TOKENS) return;
    const subject = countsWholeText ? "The SQL" : "A statement";
    const why = countsWholeText && !isOneStatement ? " The text has a lone CR, so its statements count together." : "";
    const message = `${subject} has more than ${MAX_STATEMENT_TOKENS} tokens and comments, which is the limit, so nothing ran.${why} Use shorter statements, or read the data from a file.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  let dialect: Dialect = { ...first, onPiece };
  const splitter = new Splitter(sql, dialect);
  let pause = { count: STEP_TOKENS, offset: STEP_CHARACTERS };
  for (let statement = splitter.nextLexed(dialect); statement; statement = splitter.nextLexed(dialect)) {
    // The splitter has read the next statement's first token.
    if (!countsWholeText) countBefore = count - 1;
    dialect = dialect.after?.(statement.text, dialect) ?? dialect;
    if (count < pause.count && splitter.offset < pause.offset) continue;
    pause = { count: count + STEP_TOKENS, offset: splitter.offset + STEP_CHARACTERS };
    yield;
  }
}
