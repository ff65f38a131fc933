import { HawserError } from "../../../core/errors.js";
import { checkParamCount, type EngineStatement, interruptedError, type StatementOutcome } from "../helper/engine.js";
import type { Effect } from "../protocol.js";
import { ALLOW, ATTACH, type Authorizer, DENY } from "./actions.js";
import { statementError } from "./errors.js";
import { attachRefusal } from "./file-limit.js";
import { bindingOf } from "./params.js";
import { planOf, type StatementContext, type StatementPlan } from "./plan.js";
import { sendRows } from "./stream.js";

export async function runStatement(context: StatementContext & EngineStatement): Promise<StatementOutcome> {
  const { connection, state, access, sql, params, readOnly, signal, output } = context;
  const hadTransaction = connection.inTransaction;
  let plan: StatementPlan | undefined;
  try {
    const binding = bindingOf(sql, params);
    plan = planOf(context, binding.sql);
    if (readOnly && plan.effect !== "read") {
      throw new HawserError("READ_ONLY", "This call allows only reads, and the statement changes something.");
    }
    checkParamCount(binding.count, params);
    if (signal.aborted) throw interruptedError();
    output.begin(plan.effect);
    if (plan.pragma) state.recordDefault(plan.pragma);
    const prepared = plan.prepare();
    {
      using _watch = connection.watch(whileRunning(context, plan));
      if (prepared.columns().length > 0) await sendRows(context, prepared, binding.values, plan.effect === "read");
      // incremental_vacuum names no column, and yet does a step of its work for each row.
      else if (plan.pragma) prepared.all();
      else prepared.run(...binding.values);
    }
    state.onlyInserted = plan.onlyInserts === true && plan.effect === "write";
    if (plan.vacuums) state.vacuumed();
    return plan.changesRows ? { affectedRows: Number(connection.value("select changes()")) } : {};
  } catch (error) {
    const mayRetry = !output.sentRows && hadTransaction === connection.inTransaction;
    const failure = plan?.refusal ?? statementError(error, access, mayRetry);
    throw plan ? failure : withPosition(context, sql, failure);
  } finally {
    // A read that fails can take its transaction with it, and so the temporary tables that were made there.
    if ((plan && plan.effect !== "read" && !plan.onlyInserts) || hadTransaction !== connection.inTransaction)
      state.refresh();
  }
}

/** The statement needs no plan, because the one before it differed only in its literals. */
export function insertAgain(context: StatementContext, sql: string): StatementOutcome {
  const { connection, state, access } = context;
  try {
    return { affectedRows: connection.insert(sql) };
  } catch (error) {
    const failure = withPosition(context, sql, statementError(error, access, false));
    state.refresh();
    throw failure;
  }
}

export function checkStatement(context: StatementContext, sql: string): Effect {
  try {
    return planOf(context, sql).effect;
  } catch (error) {
    throw withPosition(context, sql, statementError(error, context.access, true));
  }
}

/** Adds the position to the error of a statement that did not compile. */
function withPosition({ connection }: StatementContext, sql: string, error: HawserError): HawserError {
  const position = error.serverCode === "SQLITE_ERROR" ? connection.errorPosition(sql) : undefined;
  if (position) error.position = position;
  return error;
}

/** VACUUM attaches its target as it runs, and a plain VACUUM attaches a temporary database. */
function whileRunning({ access, limit }: StatementContext, plan: StatementPlan): Authorizer {
  return ({ code, first }) => {
    if (code !== ATTACH || first === "" || first === plan.attaches) return ALLOW;
    plan.refusal = limit && attachRefusal(limit, first, true);
    return access === "write" && !plan.refusal ? ALLOW : DENY;
  };
}
