import { unlessAborted } from "../../../core/async.js";
import { HawserError } from "../../../core/errors.js";
import { UncheckableError } from "../../check.js";
import type { Dialect } from "../../lex.js";
import { setUpOrClose } from "../connecting.js";
import type { RunningStatement, ServerSession, SessionOptions, StatementEnd, StatementRequest } from "../driver.js";
import { killQuery } from "./cancel.js";
import { MysqlConnection } from "./connection.js";
import { mayChangeDialect, purposeOf, readDialect, type StatementPurpose } from "./dialect.js";
import { loginError, REFUSED_IN_XA, serverCodeOf, statementError } from "./errors.js";
import { execute, prepare } from "./execute.js";
import { type MysqlRef, markSession } from "./identity.js";
import type { MysqlLogin } from "./login.js";
import { encodeParams } from "./params.js";
import { ReadOnlyFence } from "./read-only.js";
import { ResultReader } from "./results.js";
import { withRowCount } from "./row-count.js";
import { SessionSettings } from "./session-settings.js";
import { type MysqlSessionParts, runStartup, selectLimitWarning } from "./startup.js";
import { mayCommit, preparesXa, reportEnd, warnIfUndone } from "./transaction.js";
import { isInstant, withAdviceOnInstants } from "./values.js";
import { addPosition, explainFailure, reportWarnings } from "./warnings.js";

const IN_TRANSACTION = 1;

type Parts = MysqlSessionParts & { ref: MysqlRef };
type MysqlRun = RunningStatement<MysqlRef, undefined>;

export async function connect(login: MysqlLogin, { write, signal }: SessionOptions): Promise<MysqlSession> {
  const connection = await MysqlConnection.open(login, signal);
  return setUpOrClose(connection, signal, async () => {
    const settings = await SessionSettings.start(connection);
    const fence = write ? undefined : new ReadOnlyFence(connection);
    await fence?.makeSessionReadOnly();
    const parts = { connection, login, settings, fence, ref: await markSession(connection) };
    await runStartup(parts);
    return new MysqlSession(parts, await readDialect(connection));
  }).catch((error: unknown) => {
    const isLost = error instanceof HawserError && error.code === "CONNECTION_LOST";
    throw loginError(login, isLost ? error.cause : error);
  });
}

class MysqlSession implements ServerSession<MysqlRef, undefined> {
  dialect: Dialect;
  readonly #parts: Parts;
  /** A prepared XA transaction outlives its connection, though MariaDB still shows it as open. */
  #prepared = false;
  #count = 0;
  /** The number of rows that the last statement changed, for a `ROW_COUNT()` in the next statement. */
  #lastCount: number | undefined;
  #submitted = false;
  /** KILL QUERY hits whatever is running, so hawser's own statements wait for a KILL that is in transit. */
  #interrupting: Promise<unknown> | undefined;

  constructor(parts: Parts, dialect: Dialect) {
    this.#parts = parts;
    this.dialect = dialect;
  }

  get usable(): boolean {
    return this.#parts.connection.usable;
  }

  get transaction(): ServerSession["transaction"] {
    const { fence, connection } = this.#parts;
    return !fence && !this.#prepared && connection.client.serverStatus & IN_TRANSACTION ? "open" : undefined;
  }

  readonly mayCommit = mayCommit;

  async run(request: StatementRequest, run: MysqlRun): Promise<StatementEnd> {
    const { connection, fence } = this.#parts;
    const { sql } = request;
    const wasOpen = this.transaction !== undefined;
    try {
      const done = await this.#execute(request, run);
      this.#prepared = (connection.client.serverStatus & IN_TRANSACTION) !== 0 && (this.#prepared || preparesXa(sql));
      if (wasOpen && !(request.change && this.transaction)) reportEnd(sql, this.transaction !== undefined, run);
      if (fence) warnIfUndone(sql, run.notices);
      if (mayChangeDialect(sql)) this.dialect = await readDialect(connection);
      return done;
    } catch (error) {
      if (wasOpen && connection.usable) reportEnd(sql, this.transaction !== undefined, run, { error });
      throw error;
    }
  }

  async #execute({ sql, params, limitMs, change }: StatementRequest, run: MysqlRun): Promise<StatementEnd> {
    const { connection, settings, fence } = this.#parts;
    const values = encodeParams(params, connection.mysql);
    const purpose = change ? "change" : purposeOf(sql);
    await settings.before(purpose, limitMs, values.some(isInstant));
    const inUtc = settings.runsInUtc(sql, purpose);
    const sent = withRowCount(sql, this.dialect, this.#lastCount);
    this.#lastCount = undefined;
    const results = new ResultReader(connection, run, inUtc, sent.named);
    const session = { connection, inUtc: settings.inUtc, isMariadb: settings.isMariadb, notices: run.notices };
    // A plain change has no values to bind and no rows to round, so preparing it would only cost a round trip.
    const submit = () =>
      change ? results.read(() => connection.client.query(sent.sql)) : execute(session, sent.sql, values, results);
    try {
      // The warnings are read first, because any further statement may clear them.
      const leased = () =>
        this.#withLease(run, submit).then(
          () => reportWarnings(session, sql, results),
          async (error: unknown) => Promise.reject(await explainFailure(session, sql, error, results)),
        );
      await this.#withFence(() => settings.detectHiddenTimeout(sql, purpose, results, leased));
    } catch (error) {
      // Every statement has a transaction of its own, so a script's BEGIN and COMMIT have nothing to do.
      if (!(fence && purpose === "bracket" && serverCodeOf(error) === REFUSED_IN_XA))
        throw withAdviceOnInstants(error, values);
    }
    await results.rows.drain();
    await settings.after(sql, results, inUtc, run.notices);
    if (results.sets > 1) {
      const message = `The statement gave ${results.sets} result sets, and only the first is shown.`;
      run.notices.add({ code: "RESULTS_DROPPED", message });
    }
    const cut = purpose === "read" && selectLimitWarning(this.#parts.login, results.rowCount);
    if (cut) run.notices.add(cut);
    this.#lastCount = results.affectedRows;
    return countOf(purpose, results);
  }

  async check(sql: string, run: MysqlRun): Promise<void> {
    const { connection, settings } = this.#parts;
    await settings.before("read", run.limitMs);
    const prepareOnly = async () => (await prepare(connection, sql))?.close();
    await this.#withFence(() => this.#withLease(run, prepareOnly)).catch((error: unknown) => {
      addPosition(error, sql);
      if (!(error instanceof HawserError) || error.code !== "READ_ONLY") throw error;
      const message = "The statement's syntax is right. The server checks no more of a write without --write.";
      throw new UncheckableError("QUERY_FAILED", message);
    });
  }

  async interrupt(signal: AbortSignal): Promise<void> {
    if (!this.#submitted) return;
    const { connection, login, ref } = this.#parts;
    // A flood of rows that nobody wants would starve the login of the second connection.
    connection.client.pause();
    const killing = killQuery(login, ref, signal);
    this.#interrupting = unlessAborted(signal, killing).catch(() => connection.close());
    await killing;
    if (connection.usable) connection.client.resume();
  }

  close(): void {
    this.#parts.connection.close();
  }

  async #withFence(work: () => Promise<void>): Promise<void> {
    const { connection, fence } = this.#parts;
    try {
      await fence?.enter();
      await work();
    } catch (error) {
      // An error packet does not say whether the transaction has survived. The reply to any other statement does.
      if (!fence) await connection.runOrClose("do 0");
      throw error;
    } finally {
      await fence?.leave();
    }
  }

  async #withLease(run: MysqlRun, submit: () => Promise<void>): Promise<void> {
    const { connection, ref, fence } = this.#parts;
    await run.takeLease({ id: `${ref.tag}-${++this.#count}`, ref, secret: undefined });
    this.#submitted = true;
    try {
      await submit();
      run.jobEnded();
    } catch (cause) {
      const error = statementError(cause, !fence);
      if (connection.usable || error.serverCode) run.jobEnded();
      throw error;
    } finally {
      this.#submitted = false;
      await this.#interrupting;
    }
  }
}

/** `WITH` can lead to an UPDATE, which has no result set. `RETURNING` gives a result set in place of a count. */
function countOf(purpose: StatementPurpose, { affectedRows, rowCount }: ResultReader): StatementEnd {
  if (purpose === "change") return { affectedRows: affectedRows ?? rowCount };
  return purpose === "read" && affectedRows !== undefined ? { affectedRows } : {};
}
