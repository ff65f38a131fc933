import { roundedMs } from "../../core/async.js";
import { HawserError } from "../../core/errors.js";
import { warn } from "../../core/settings.js";
import { checkNames, oneOf, systemText, timeout } from "../../core/validate.js";
import { resolveDirectory } from "../../exec/inherit.js";
import { QUERY_OPTIONS, QueryCall, tracedQuery, WAIT_OPTIONS } from "../call.js";
import { checkStatements } from "../check.js";
import { DIALECTS, type Dialect } from "../lex.js";
import { withWarnings } from "../notices.js";
import { OpenCalls } from "../open-calls.js";
import { checkedParams } from "../params.js";
import { discardRows, RowCollector } from "../rows.js";
import type { CatalogSession } from "../schema/catalog.js";
import { SchemaExplorer } from "../schema/explorer.js";
import type { TableDescription, TableList } from "../schema/types.js";
import { Script } from "../script.js";
import { splitStatements } from "../split.js";
import { warnOfRollback } from "../transactions.js";
import type {
  Check,
  Database,
  DescribeOptions,
  QueryOptions,
  QueryResult,
  Statement,
  TablesOptions,
  WaitOptions,
} from "../types.js";
import type { LocalCatalog } from "./catalog-session.js";
import { reportChanges, runChanges } from "./changes.js";
import { HelperPool, type PoolConnection } from "./helper-pool.js";
import type { HelperSandbox } from "./helper-sandbox.js";
import { LocalQuery } from "./local-query.js";
import { checkFile, type DatabaseLocation, labelOf, movedLocation } from "./location.js";
import { type Access, type EngineName, type HelperTask, paramToWire } from "./protocol.js";

const DEFAULT_QUEUE_TIMEOUT_MS = 300_000;

interface LocalOptions {
  access: Access;
  timeoutMs: number;
  memoryLimitBytes?: number | undefined;
  /** The sandbox in which the helpers run. */
  sandbox?: HelperSandbox | undefined;
}

let sessionCount = 0;

/** A DuckDB or SQLite database, whose engine runs in helper processes. Nothing starts before the first call. */
export class LocalDatabase implements Database {
  readonly engine: EngineName;
  readonly label: string;
  readonly dialect: Dialect;
  readonly #connection: PoolConnection;
  readonly #calls: OpenCalls;
  readonly #schema: SchemaExplorer;
  /** The location and its pool change when a symbolic link on the path is changed. */
  #location: DatabaseLocation;
  #pool: HelperPool;
  #moving: Promise<void> | undefined;
  /** The last call left a transaction open. The caller counts on that transaction, even if its helper has since died. */
  #leftTransactionOpen = false;
  #closing: Promise<void> | undefined;

  constructor(location: DatabaseLocation, { access: wanted, timeoutMs, memoryLimitBytes, sandbox }: LocalOptions) {
    const access = sandbox?.accessFor(location, wanted) ?? wanted;
    if (location.path !== undefined) checkFile(location.path, access !== "read");
    this.engine = location.engine;
    this.label = labelOf(location);
    this.dialect = DIALECTS[location.engine];
    this.#connection = { session: ++sessionCount, access, memoryLimitBytes, sandbox, lost: [], warnings: [] };
    this.#location = location;
    this.#pool = HelperPool.join(location, this.#connection);
    this.#calls = new OpenCalls(timeoutMs, () => this.#pool.transactionOf(this.#connection));
    this.#schema = new SchemaExplorer(this.engine, (options, isHint, work) =>
      this.#withCatalog(new QueryCall(options, timeoutMs), options.cwd, isHint, work),
    );
  }

  /** Fails early if the engine is missing, or if the file is locked or is not a database. */
  async connect(options: WaitOptions): Promise<void> {
    // A database that is in use is known to work, and the check would wait behind another connection's query.
    if (this.#pool.isInUse && !options.signal?.aborted) return;
    await this.#call(options, (query) => query.run(this.#task("open", "", "/"), discardRows(), true));
  }

  statements(sql: string): Statement[] {
    return splitStatements(systemText("The SQL", sql), this.dialect);
  }

  query(sql: string | Statement, options: QueryOptions = {}): Promise<QueryResult> {
    return tracedQuery(this, sql, () =>
      this.#query(sql, options).catch((error: unknown) => this.#schema.rethrow(error, sql, options)),
    );
  }

  async #query(sql: string | Statement, options: QueryOptions): Promise<QueryResult> {
    checkNames("option", options, QUERY_OPTIONS);
    const params = checkedParams(options.params).map(paramToWire);
    const script = new Script(sql, this.dialect);
    if (params.length > 0) script.requireOne("params");
    const rows = new RowCollector(options);
    const cwd = resolveDirectory(options.cwd);
    const readOnly = oneOf("readOnly", options.readOnly, [false, true]);
    const rowLimit = rows.maxRows < Infinity ? rows.maxRows + 1 : null;
    return this.#call(options, async (query, call) => {
      let affectedRows: number | undefined;
      try {
        while (!script.ended) {
          const changes = script.nextChanges();
          // The call's last statement is a task of its own, because it gives the result.
          const last = script.ended ? changes.pop() : undefined;
          if (changes.length > 0) await runChanges(query, { ...this.#task("run", "", cwd), readOnly }, script, changes);
          const statement = last ?? (script.next() as Statement);
          const task = { ...this.#task("run", statement.text, cwd), params, readOnly };
          if (script.ended) ({ affectedRows } = await query.run({ ...task, rowLimit, endsCall: true }, rows, true));
          else await query.run(task, discardRows(), false);
        }
      } catch (error) {
        throw withWarnings(error instanceof HawserError ? script.locate(error) : error, query.takeWarnings());
      }
      const { elapsedMs, queuedMs } = call;
      const transaction = this.#pool.transactionOf(this.#connection);
      return {
        ...rows.result(),
        ...(affectedRows !== undefined && { affectedRows }),
        ...script.count,
        ...(transaction && { transaction }),
        durationMs: roundedMs(elapsedMs),
        queuedMs: roundedMs(queuedMs),
        executionMs: roundedMs(elapsedMs - queuedMs),
        warnings: query.takeWarnings(),
      };
    });
  }

  tables(options: TablesOptions = {}): Promise<TableList> {
    return this.#schema.tables(options);
  }

  describe(name: string, options: DescribeOptions = {}): Promise<TableDescription> {
    return this.#schema.describe(name, options);
  }

  queryEach(changes: Statement[], options: WaitOptions, onResult: (result: QueryResult) => void): Promise<void> {
    const task = { ...this.#task("run", "", resolveDirectory(undefined)), endsCall: true };
    let finished = 0;
    function count(result: QueryResult): void {
      finished++;
      onResult(result);
    }
    return this.#call(options, (query, call) => reportChanges({ query, call, task }, changes, count)).catch(
      (error: unknown) => this.#schema.rethrow(error, changes[finished] ?? "", options),
    );
  }

  async check(sql: string, options: WaitOptions = {}): Promise<Check[]> {
    checkNames("option", options, WAIT_OPTIONS);
    const statements = this.statements(sql);
    const cwd = resolveDirectory(undefined);
    if (statements.length === 0) return [];
    const checks = await this.#call(options, (query) => {
      const checkOne = (text: string) => query.run(this.#task("check", text, cwd), discardRows(), false);
      return checkStatements(statements, this.dialect, checkOne);
    });
    return this.#schema.explainChecks(checks, options);
  }

  readonly detach = async (): Promise<never> => {
    const message = `A ${this.engine} query ends with this process, so there are no detached jobs. Run it as a query.`;
    throw new HawserError("INVALID_OPTION", message);
  };
  readonly jobStatus = this.detach;
  readonly jobResult = this.detach;
  readonly cancelJob = this.detach;

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    // The helpers do not keep Node alive.
    using _keepAlive = new QueryCall({}, Infinity);
    await this.#calls.close();
    if (this.#leftTransactionOpen) warnOfRollback(this);
    await this.#moving;
    await this.#pool.leave(this.#connection);
    for (const warning of this.#connection.warnings.splice(0)) warn(warning);
  }

  #call<T>(
    options: QueryOptions,
    work: (query: LocalQuery, call: QueryCall) => Promise<T>,
    connection = this.#connection,
  ): Promise<T> {
    const queueTimeoutMs = timeout("queueTimeoutMs", options.queueTimeoutMs, DEFAULT_QUEUE_TIMEOUT_MS);
    return this.#calls.run(options, async (call) => {
      try {
        const moved = this.#moving ? undefined : movedLocation(this.#location);
        if (moved) this.#moving = this.#moveTo(moved);
        if (this.#moving) await call.stopCause.race(this.#moving);
        using query = new LocalQuery(this.#pool, connection, call, queueTimeoutMs);
        return await work(query, call);
      } finally {
        this.#leftTransactionOpen = this.#pool.transactionOf(this.#connection) !== undefined;
      }
    });
  }

  /** Each read is a call of its own, and `whole` bounds them together. */
  async #withCatalog<T>(
    whole: QueryCall,
    folder: string | undefined,
    isHint: boolean,
    work: (session: CatalogSession) => Promise<T>,
  ): Promise<T> {
    using call = whole;
    call.startClock();
    call.progress("running");
    const cwd = resolveDirectory(folder);
    const { readLocalCatalog } = await import("./catalog-session.js");
    const catalog: LocalCatalog = {
      engine: this.engine,
      pool: this.#pool,
      connection: this.#connection,
      another: () => ({ ...this.#connection, session: ++sessionCount, lost: [], warnings: [] }),
      run: (connection, sql, values, rows) => {
        const params = checkedParams(values).map(paramToWire);
        const task = {
          ...this.#task("run", sql, cwd),
          session: connection.session,
          params,
          readOnly: true,
          isGuest: connection.host !== undefined,
        };
        const read = async (query: LocalQuery) => {
          await query.run(task, rows, true);
          return query.takeOwnWarnings();
        };
        return this.#call({ signal: call.signal, timeoutMs: Infinity }, read, connection);
      },
    };
    return await readLocalCatalog(catalog, call, isHint, work);
  }

  /** Joins the pool of the file that the path now leads to. The calls in progress finish on the old file first. */
  async #moveTo(location: DatabaseLocation): Promise<void> {
    await this.#calls.settled();
    const lost = this.#pool.stateOf(this.#connection);
    await this.#pool.leave(this.#connection);
    this.#pool = HelperPool.join(location, this.#connection);
    this.#pool.fileExisted = true;
    this.#location = location;
    this.#moving = undefined;
    const reason = `The path ${location.givenPath} leads to another file now`;
    if (lost.length > 0) this.#pool.reportLoss(this.#connection, lost, reason);
  }

  #task(op: HelperTask["op"], sql: string, cwd: string): HelperTask {
    const { session, access } = this.#connection;
    return { op, session, access, cwd, sql, params: [], readOnly: false, rowLimit: null };
  }
}
