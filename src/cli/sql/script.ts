// Runs the statements of `hawser sql` one after another. The connection ends with them, and so does an open transaction.
import { HawserError } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import { dependsOnSession, leadingWords } from "../../sql/lex.js";
import { locate } from "../../sql/position.js";
import { Script } from "../../sql/script.js";
import { originOf } from "../../sql/split.js";
import { controlOf, rolledBackError } from "../../sql/transactions.js";
import type { QueryResult, Statement } from "../../sql/types.js";
import type { SqlCommandContext } from "./context.js";

/** A rollback that takes longer is left to the end of the connection. */
const ROLLBACK_TIMEOUT_MS = 5000;
/** With autocommit off a query opens a transaction, and so does COMMIT AND CHAIN. Such a transaction holds no changes. */
const LEAVES_NOTHING_TO_KEEP = new Set(["select", "show", "commit", "rollback"]);

export async function runScript(context: SqlCommandContext, sql: string): Promise<void> {
  const { database, printer, wait, params } = context;
  if (dependsOnSession(sql, database.engine)) await database.connect(wait);
  const script = new Script(sql, () => database.dialect);
  if (params.length > 0) script.requireOne("--param");
  const first = script.next();
  await printer.expectResults(first === undefined || !script.ended);
  // As with psql, an empty script still shows whether the login works.
  if (!first) await database.connect(wait);

  let openedAt: number | undefined;
  let losesWork = false;
  function follow(statement: Statement, result: QueryResult, isLast: boolean, isChange = false): void {
    const mayEnd = !isChange || result.warnings.length > 0;
    if (!result.transaction || (mayEnd && endsTransaction(context, statement, result))) {
      openedAt = undefined;
      losesWork = false;
    }
    if (result.transaction) openedAt ??= statement.line;
    // Without --write, a local transaction can have changed nothing that would outlast the program.
    if (result.transaction && context.open.write) {
      losesWork ||= !LEAVES_NOTHING_TO_KEEP.has(leadingWords(statement.text, database.dialect, 1)[0] ?? "");
    }
    if (isLast && openedAt !== undefined && !losesWork) {
      result.warnings.push({ code: "TRANSACTION_ROLLED_BACK", message: leftOpen(openedAt) });
    }
  }
  for (let statement = first; statement; statement = script.next()) {
    const result = await runStatement(context, script, statement);
    follow(statement, result, script.ended);
    await printer.end(result);
    for (let changes = script.nextChanges(); changes.length > 0; changes = script.nextChanges()) {
      const last = script.ended ? changes.at(-1) : undefined;
      await runChanges(context, script, changes, (change, result) => follow(change, result, change === last, true));
    }
  }
  if (openedAt === undefined) return;
  const error = rolledBackError(leftOpen(openedAt));
  await rollBack(context, error);
  if (!losesWork) return;
  printer.line = openedAt;
  throw error;
}

async function runStatement(context: SqlCommandContext, script: Script, statement: Statement): Promise<QueryResult> {
  const { database, printer, wait, params, limits } = context;
  printer.begin(statement.line);
  try {
    return script.locate(await database.query(statement, { ...wait, ...limits, params, onRows: printer.onRows }));
  } catch (error) {
    throw await afterFailure(context, script, error);
  }
}

async function runChanges(
  context: SqlCommandContext,
  script: Script,
  changes: Statement[],
  follow: (change: Statement, result: QueryResult) => void,
): Promise<void> {
  const { database, printer, wait, limits } = context;
  let at = 0;
  printer.begin((changes[0] as Statement).line);
  try {
    await printer.endEach((end) =>
      database.queryEach(changes, { ...wait, ...limits, onRows: printer.onRows }, (result) => {
        const change = changes[at++] as Statement;
        if (result.warnings.length > 0) locate(result, originOf(change));
        follow(change, result);
        end(result, changes[at]?.line);
      }),
    );
  } catch (error) {
    script.stoppedAt(changes[at]);
    throw await afterFailure(context, script, error);
  }
}

async function afterFailure(context: SqlCommandContext, script: Script, error: unknown): Promise<unknown> {
  if (!(error instanceof HawserError)) return error;
  script.locate(error);
  if (error.transaction === "open" || error.transaction === "failed") await rollBack(context, error);
  return error;
}

/** A statement can end one transaction and open the next, as COMMIT AND CHAIN does. */
function endsTransaction({ database }: SqlCommandContext, { text }: Statement, { warnings }: QueryResult): boolean {
  const control = controlOf(text, database.dialect);
  return control === "commit" || control === "rollback" || warnings.some(({ code }) => code === "TRANSACTION_ENDED");
}

/** Closing the connection would roll back too, but only a ROLLBACK makes MySQL name what it could not undo. */
async function rollBack({ database, printer, wait }: SqlCommandContext, error: HawserError): Promise<void> {
  error.transaction = "rolled-back";
  printer.reportsRollback = true;
  // If the ROLLBACK fails, or a signal has come, the end of the connection rolls back.
  const rollback = database.query("rollback", { signal: wait.signal, timeoutMs: ROLLBACK_TIMEOUT_MS });
  if (!(await bestEffort("roll back the transaction", rollback))) return;
  const { warnings } = await rollback;
  if (warnings.length > 0) error.warnings = [...(error.warnings ?? []), ...warnings];
}

function leftOpen(line: number): string {
  return `The SQL ended inside the transaction that began on line ${line}, so that transaction was rolled back. End it with COMMIT to keep its changes, or with ROLLBACK.`;
}
