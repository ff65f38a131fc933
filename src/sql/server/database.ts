import { unlessAborted } from "../../core/async.js";
import type { CancelledLease } from "../../core/cancelled.js";
import { HawserError, type Warning } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { checkNames, oneOf, systemText } from "../../core/validate.js";
import { cancelUntilConfirmed } from "../../leases/cancel.js";
import { QUERY_OPTIONS, type QueryCall, ROW_OPTIONS, tracedQuery, WAIT_OPTIONS } from "../call.js";
import { checkStatements } from "../check.js";
import { type Dialect, dependsOnSession } from "../lex.js";
import { OpenCalls } from "../open-calls.js";
import { checkedParams } from "../params.js";
import { discardRows, RowCollector } from "../rows.js";
import type { CatalogSession } from "../schema/catalog.js";
import { SchemaExplorer } from "../schema/explorer.js";
import type { TableDescription, TableList } from "../schema/types.js";
import { onlyStatement, Script } from "../script.js";
import { splitStatements } from "../split.js";
import { warnOfRollback } from "../transactions.js";
import type {
  Check,
  Database,
  DescribeOptions,
  JobState,
  QueryOptions,
  QueryResult,
  RowOptions,
  Statement,
  TablesOptions,
  WaitOptions,
} from "../types.js";
import type { ServerSession } from "./driver.js";
import { type Endpoint, workAt } from "./endpoint.js";
import { cancellerFor } from "./kinds.js";
import { type PlaceInRun, placeInRun, resultOf, runScript } from "./script-run.js";
import { SessionManager } from "./sessions.js";
import { SharedLease } from "./shared-lease.js";
import { type ServerOptions, StatementRun } from "./statement.js";

const MAX_HINT_CONNECTIONS = 2;

type SessionWork<T> = (call: QueryCall, session: ServerSession) => Promise<T>;

export class ServerDatabase implements Database {
  readonly engine: string;
  /** The database's URL, without credentials. */
  readonly label: string;
  readonly #endpoint: Endpoint;
  readonly #options: ServerOptions;
  readonly #sessions: SessionManager;
  readonly #calls: OpenCalls;
  readonly #schema: SchemaExplorer;
  /** The reads of the catalog that are in progress, on the user's session and on connections of their own. */
  readonly #catalogCalls = { own: 0, second: 0 };
  /** The second, read-only connection, on which a writable database runs a query that has `readOnly`. */
  #reader: ServerDatabase | undefined;

  constructor(endpoint: Endpoint, options: ServerOptions) {
    this.engine = endpoint.driver.schemes[0];
    this.label = endpoint.label;
    this.#endpoint = endpoint;
    this.#options = options;
    this.#sessions = new SessionManager(endpoint, options.write);
    this.#calls = new OpenCalls(options.timeoutMs, () => this.#sessions.transaction);
    this.#schema = new SchemaExplorer(this.engine, (...request) => this.#withCatalog(...request));
  }

  /** The dialect in which the server would read the next statement. Before the login, it is the driver's default. */
  get dialect(): Dialect {
    return this.#sessions.dialect;
  }

  connect(options: WaitOptions): Promise<void> {
    return this.#call(options, async () => undefined);
  }

  statements(sql: string): Statement[] {
    return splitStatements(systemText("The SQL", sql), this.dialect);
  }

  query(sql: string | Statement, options: QueryOptions = {}): Promise<QueryResult> {
    return tracedQuery(this, sql, () =>
      this.#query(sql, options).catch((error: unknown) => this.#schema.rethrow(error, sql, options)),
    );
  }

  async #query(sql: string | Statement, options: QueryOptions, place?: PlaceInRun): Promise<QueryResult> {
    checkNames("option", options, QUERY_OPTIONS);
    if (oneOf("readOnly", options.readOnly, [false, true]) && this.#options.write && !this.#calls.closed) {
      this.#reader ??= new ServerDatabase(this.#endpoint, { ...this.#options, write: false });
      const result = await this.#reader.#query(sql, options).catch((error: unknown) => {
        throw this.#calls.withTransaction(error);
      });
      const { transaction, state } = this.#sessions;
      if (state.length > 0) result.warnings.push(readerWarning(state));
      if (transaction) result.transaction = transaction;
      return result;
    }
    const params = checkedParams(options.params);
    const script = new Script(sql, () => this.dialect);
    // Where the session's settings decide how the text is split, the statements can be counted only after the login.
    const countsLater = typeof sql === "string" && dependsOnSession(sql, this.engine);
    if (params.length > 0 && !countsLater) script.requireOne("params");
    const collector = new RowCollector(options);
    return this.#call(options, async (call, session) => {
      if (params.length > 0 && countsLater) script.requireOne("params");
      const runOf = (rows: RowCollector) => this.#run(session, call, rows);
      const connection = { sessions: this.#sessions, session, call, runOf };
      return runScript(connection, { script, params, collector, place, runsChanges: this.#runsChanges });
    });
  }

  tables(options: TablesOptions = {}): Promise<TableList> {
    return this.#schema.tables(options);
  }

  describe(name: string, options: DescribeOptions = {}): Promise<TableDescription> {
    return this.#schema.describe(name, options);
  }

  async queryEach(changes: Statement[], options: RowOptions, onResult: (result: QueryResult) => void): Promise<void> {
    using lease = new SharedLease();
    for (const [at, change] of changes.entries()) {
      const place = this.#runsChanges ? placeInRun(changes, at, lease) : undefined;
      const result = await tracedQuery(this, change, () => this.#query(change, options, place)).catch(
        (error: unknown) => {
          lease.release();
          return this.#schema.rethrow(error, change, options);
        },
      );
      onResult(result);
    }
  }

  /** Without sessions, each statement is a job that needs a lease of its own. */
  get #runsChanges(): boolean {
    return this.#options.write && this.#endpoint.driver.hasSessionState;
  }

  async check(sql: string, options: WaitOptions = {}): Promise<Check[]> {
    checkNames("option", options, WAIT_OPTIONS);
    const statements = dependsOnSession(systemText("The SQL", sql), this.engine) ? undefined : this.statements(sql);
    const checks = await this.#call(options, (call, session) =>
      checkStatements(statements ?? this.statements(sql), this.dialect, async (text) => {
        await this.#run(session, call, discardRows()).check(text);
      }),
    );
    // Without sessions, a lookup is a job that runs and is billed, which a check must never start.
    return this.#endpoint.driver.hasSessionState ? this.#schema.explainChecks(checks, options) : checks;
  }

  async detach(sql: string | Statement, options: QueryOptions = {}): Promise<{ jobId: string; warnings: Warning[] }> {
    checkNames("option", options, [...WAIT_OPTIONS, "params"]);
    const statement = onlyStatement(this, sql, "a detach");
    const request = {
      sql: statement.text,
      params: checkedParams(options.params),
      limitMs: options.timeoutMs ?? Infinity,
    };
    // The job's time limit may be far longer than the caller would wait for the submit.
    const timeoutMs = Math.min(options.timeoutMs ?? Infinity, this.#options.timeoutMs);
    return this.#call({ ...options, timeoutMs }, async (call, session) => {
      const run = this.#run(session, call, discardRows());
      await run.supervise(this.#jobs(session).submit(request, run), { detach: true });
      return { jobId: call.jobId ?? "", warnings: run.notices.take() };
    });
  }

  async jobStatus(jobId: string, options: WaitOptions = {}): Promise<JobState> {
    return this.#callForJob(jobId, options, WAIT_OPTIONS, (call, session) =>
      unlessAborted(call.signal, this.#jobs(session).status(jobId, call.signal)),
    );
  }

  async jobResult(jobId: string, options: RowOptions = {}): Promise<QueryResult> {
    return this.#callForJob(jobId, options, ROW_OPTIONS, async (call, session) => {
      const collector = new RowCollector(options);
      const run = this.#run(session, call, collector);
      return resultOf(call, collector, await run.supervise(this.#jobs(session).fetch(jobId, run)), run.notices.take());
    });
  }

  async cancelJob(jobId: string, options: WaitOptions = {}): Promise<CancelledLease> {
    return this.#callForJob(jobId, options, WAIT_OPTIONS, async (call, session) => {
      const work = workAt(this.#endpoint, this.#jobs(session).job(jobId));
      call.progress("cancelling");
      const { idle: _, ...result } = await unlessAborted(call.signal, cancelUntilConfirmed(work, cancellerFor));
      return result;
    });
  }

  async close(): Promise<void> {
    await settled(this.#calls.close(), this.#reader?.close());
    if (this.#sessions.transaction && !this.#sessions.inDoubt) warnOfRollback(this);
    this.#sessions.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #call<T>(options: WaitOptions, work: SessionWork<T>, jobId?: string): Promise<T> {
    return this.#calls.run(options, async (call) => {
      call.startClock();
      call.jobId = jobId;
      try {
        return await this.#sessions.use(call, (session) => work(call, session));
      } catch (error) {
        const reason = call.stopCause.isSet ? call.stopCause.reason : error;
        if (reason instanceof HawserError && call.jobId !== undefined) reason.jobId ??= call.jobId;
        throw reason;
      }
    });
  }

  /** Uses the user's session, which knows its temporary tables and its current schema, unless that cannot answer now. */
  async #withCatalog<T>(
    options: WaitOptions,
    isHint: boolean,
    work: (session: CatalogSession) => Promise<T>,
  ): Promise<T> {
    const { readCatalog } = await import("./catalog-session.js");
    const sessions = this.#sessions;
    const readOn = (database: ServerDatabase, limits: WaitOptions, isSecond: boolean) =>
      database.#call(limits, (call, session) => {
        const runOf = (own: QueryCall, rows: RowCollector) => database.#run(session, own, rows);
        return readCatalog({ engine: this.engine, dialect: this.dialect, isSecond, session, runOf }, call, work);
      });
    // A hint neither waits for another call, nor takes the report that the connection was lost.
    const isFree = isHint ? sessions.isConnected && sessions.queued === 0 : sessions.queued <= this.#catalogCalls.own;
    const place = isFree && sessions.transaction !== "failed" ? "own" : "second";
    if (isHint && place === "second" && this.#catalogCalls.second >= MAX_HINT_CONNECTIONS)
      throw new HawserError("QUEUE_TIMEOUT", "Too many other lookups are running.");
    this.#catalogCalls[place]++;
    try {
      if (place === "own") return await readOn(this, options, false);
      return await this.#calls.run(options, async (call) => {
        await using second = new ServerDatabase(this.#endpoint, { ...this.#options, write: false });
        const limits = { ...options, signal: call.signal, timeoutMs: call.timeoutMs };
        return await readOn(second, limits, sessions.state.length > 0).catch((error: unknown) => {
          throw call.stopCause.isSet ? call.stopCause.reason : error;
        });
      });
    } finally {
      this.#catalogCalls[place]--;
    }
  }

  #callForJob<T>(id: string, options: WaitOptions, names: string[], work: SessionWork<T>): Promise<T> {
    checkNames("option", options, names);
    if (systemText("The job id", id).trim() === "") throw new HawserError("INVALID_OPTION", "The job id is empty.");
    return this.#call(options, work, id);
  }

  #run(session: ServerSession, call: QueryCall, collector: RowCollector): StatementRun {
    return new StatementRun(session, this.#endpoint, this.#options, call, collector);
  }

  #jobs({ jobs }: ServerSession): NonNullable<ServerSession["jobs"]> {
    if (jobs) return jobs;
    const message = `A ${this.engine} query ends with its connection, so there are no detached jobs. Run it as a query.`;
    throw new HawserError("INVALID_OPTION", message);
  }
}

function readerWarning(state: string[]): Warning {
  const message = `The statement ran on a second, read-only connection, which does not see ${state.join(" and ")}.`;
  return { code: "SETTING_WITHOUT_EFFECT", message };
}
