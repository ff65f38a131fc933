import { bestEffort } from "../../../core/settle.js";
import { newTag } from "../../../leases/work.js";
import { type Dialect, leadingWords } from "../../lex.js";
import type { Notices } from "../../notices.js";
import { controlOf, rolledBackError } from "../../transactions.js";
import { setUpOrClose } from "../connecting.js";
import type { RunningStatement, ServerSession, SessionOptions, StatementEnd, StatementRequest } from "../driver.js";
import type { PostgresRef } from "./cancel.js";
import { TYPE_NAMES, type TypeNames, typeNamesOf } from "./columns.js";
import { PostgresConnection } from "./connection.js";
import { DIALECT, dialectOf } from "./dialect.js";
import { statementError } from "./errors.js";
import { Exchange, type ExchangeRequest } from "./exchange.js";
import type { PostgresLogin } from "./login.js";
import { AFTER_READ, refusePrepareTransaction, reportUndone, warnIfUndone } from "./read-only.js";
import { type BackendKey, sendCancelRequest } from "./transport.js";
import { MAY_RUN_FUNCTIONS, READ_SETTINGS, SessionValues } from "./values.js";

const LIMIT = "select setting from pg_settings where name = 'statement_timeout'";
/** The times are seconds as text, which keeps their microseconds and depends on no setting. */
const IDENTITY = `select pid, extract(epoch from backend_start), extract(epoch from pg_postmaster_start_time()),
  (${LIMIT}),
  case when current_setting('datestyle') not like 'ISO%' then set_config('datestyle', 'ISO', false) end,
  case when current_setting('extra_float_digits')::int < 1 then set_config('extra_float_digits', '3', false) end
  from pg_stat_activity where pid = pg_backend_pid()`;
const MAX_LIMIT_MS = 2 ** 31 - 1;
const CHANGES_LIMIT = /^((set( session| local)?|reset) statement_timeout|(reset|discard) all)\b/;
const COUNTED = /^(?:INSERT \d+|UPDATE|DELETE|MERGE) (\d+)$/;

type PostgresRun = RunningStatement<PostgresRef, BackendKey>;
type Wrapping = Pick<ExchangeRequest, "before" | "after">;

export async function connect(login: PostgresLogin, { write, signal }: SessionOptions): Promise<PostgresSession> {
  const ref: PostgresRef = { tag: newTag() };
  if (login.chosen) ref.server = login.chosen;
  const connection = await PostgresConnection.open(login, taggedName(ref.tag, login.applicationName), signal);
  return setUpOrClose(connection, signal, async () => {
    const [[pid, started, serverStarted, limit] = []] = await connection.rows(IDENTITY);
    // A pooler makes up the pid of the handshake, and lends the real backend to other clients between transactions.
    const isDirect = Number(pid) === connection.key.processID;
    if (isDirect && started && serverStarted) ref.backend = { pid: Number(pid), started, serverStarted };
    const typeNames = typeNamesOf(await connection.rows(TYPE_NAMES));
    return new PostgresSession({ connection, login, write, ref, serverLimitMs: Number(limit) || Infinity }, typeNames);
  });
}

/** The tag comes first, because the server cuts the name at 63 bytes. */
export function taggedName(tag: string, name: string | undefined): string {
  return name ? `${tag} ${name}` : tag;
}

function countOf(tag: string): StatementEnd {
  const count = COUNTED.exec(tag)?.[1];
  return count === undefined ? {} : { affectedRows: Number(count) };
}

interface SessionParts {
  connection: PostgresConnection;
  login: PostgresLogin;
  write: boolean;
  ref: PostgresRef;
  /** The server's own time limit for this user, which hawser never raises. */
  serverLimitMs: number;
}

class PostgresSession implements ServerSession<PostgresRef, BackendKey> {
  readonly #parts: SessionParts;
  readonly #values: SessionValues;
  #typeNames: TypeNames | undefined;
  /** The session's `statement_timeout`, while it is known for certain. */
  #timeoutMs: number | undefined;
  /** The limit from the user's SET LOCAL, which holds until the transaction ends. */
  #localLimitMs: number | undefined;
  #count = 0;

  constructor(parts: SessionParts, typeNames: TypeNames) {
    this.#parts = parts;
    this.#values = new SessionValues(parts.connection);
    this.#typeNames = typeNames;
  }

  get usable(): boolean {
    return this.#parts.connection.usable;
  }

  get transaction(): ServerSession["transaction"] {
    const { write, connection } = this.#parts;
    if (!write || connection.status === "I") return undefined;
    return connection.status === "E" ? "failed" : "open";
  }

  get dialect(): Dialect {
    return dialectOf(this.#parts.connection.parameters.standard_conforming_strings === "on");
  }

  get notices(): Notices {
    return this.#parts.connection.notices;
  }

  mayCommit(sql: string): boolean {
    return controlOf(sql, DIALECT) === "commit";
  }

  async run(request: StatementRequest, run: PostgresRun): Promise<StatementEnd> {
    const { sql, params, limitMs, change } = request;
    const { write, connection, ref } = this.#parts;
    // The first change of a run has set the session up, and the last one reads the settings back.
    if (change?.follows && change.precedes && ref.backend && connection.parameters.client_encoding === "UTF8") {
      await run.takeLease({ id: `${ref.tag}-${++this.#count}`, ref, secret: connection.key });
      return countOf(await this.#send({ before: [], sql, values: [], after: [] }, run));
    }
    const { dialect, transaction } = this;
    const opening = leadingWords(sql, dialect, 3).join(" ");
    if (!write) refusePrepareTransaction(sql, dialect);
    const describe = () => this.#sendWithLease({ sql, values: [], parseOnly: true }, limitMs, run);
    const statement = { sql, values: await this.#values.prepare({ sql, opening, params }, run.notices, describe) };
    const tag = await this.#sendWithLease(statement, limitMs, run).catch((error: unknown) => {
      // Only a COMMIT or a PREPARE TRANSACTION can fail and leave no transaction behind.
      if (transaction && !this.transaction) run.transactionOutcome = "rolled-back";
      throw error;
    });
    if (transaction && tag === "ROLLBACK" && this.mayCommit(sql)) {
      const chained = this.transaction ? " AND CHAIN has begun a new transaction." : "";
      const reason = "an earlier statement had failed, so the server rolled the transaction back.";
      throw rolledBackError(`Nothing was committed: ${reason}${chained}`);
    }
    if (!write) warnIfUndone(sql, dialect, run.notices);
    if (/^(CREATE (TYPE|EXTENSION)|ALTER TYPE)/.test(tag)) this.#typeNames = undefined;
    if (/^(SET|RESET|DISCARD)/.test(tag)) this.#timeoutMs = undefined;
    // The rollback undid the setting, so it is repeated. A read-only session commits nothing else.
    if (!write && (tag === "SET" || tag === "RESET") && connection.usable) {
      await this.#send({ before: ["BEGIN READ ONLY"], sql, values: [], after: ["COMMIT"] });
    }
    if (CHANGES_LIMIT.test(opening) && (write || !opening.startsWith("set local"))) await this.#readLimit(opening);
    return countOf(tag);
  }

  async check(sql: string, run: PostgresRun): Promise<void> {
    await this.#sendWithLease({ sql, values: [], parseOnly: true }, run.limitMs, run);
  }

  interrupt(signal: AbortSignal): Promise<void> {
    return sendCancelRequest(this.#parts.login, this.#parts.connection.key, signal);
  }

  close(): void {
    this.#parts.connection.close();
  }

  /** A limit that the user sets counts as the server's own. */
  async #readLimit(opening: string): Promise<void> {
    const limit = Number(await this.#parts.connection.firstValue(LIMIT)) || Infinity;
    if (opening.startsWith("set local")) this.#localLimitMs = limit;
    else this.#parts.serverLimitMs = limit;
  }

  async #sendWithLease(statement: Omit<ExchangeRequest, keyof Wrapping>, limitMs: number, run: PostgresRun) {
    const { connection, ref, write } = this.#parts;
    if (connection.status !== "E") {
      this.#typeNames ??= typeNamesOf(await connection.rows(TYPE_NAMES));
      // A dump may set the encoding that it had, but hawser sends and expects UTF-8.
      if (connection.parameters.client_encoding !== "UTF8") await connection.rows("SET client_encoding = 'UTF8'");
    }
    if (connection.status === "I") this.#localLimitMs = undefined;
    const wrapping = await this.#wrapping(Math.min(limitMs, this.#localLimitMs ?? this.#parts.serverLimitMs));
    await run.takeLease({ id: `${ref.tag}-${++this.#count}`, ref, secret: connection.key });
    const opening = leadingWords(statement.sql, this.dialect, 1).join(" ");
    if (write && !statement.parseOnly && MAY_RUN_FUNCTIONS.test(opening)) wrapping.after = [READ_SETTINGS];
    return this.#send({ ...statement, ...wrapping }, run);
  }

  /** Returns the statements that go around the user's, to limit its time and to keep it from writing. */
  async #wrapping(limitMs: number): Promise<Wrapping> {
    const { connection, write, ref } = this.#parts;
    const limit = limitMs > MAX_LIMIT_MS ? 0 : Math.ceil(limitMs);
    const local = [`SET LOCAL statement_timeout = ${limit}`];
    // Behind a pooler, a cancel finds the statement only by this name, and the user may have changed it.
    if (!ref.backend) local.push(`SET LOCAL application_name = '${ref.tag}'`);
    if (!write) return { before: ["BEGIN READ ONLY", ...local], after: AFTER_READ };
    // A failed transaction accepts only its end. A pooler would pass a lasting setting on to other clients.
    if (connection.status === "E") return { before: [], after: [] };
    if (!ref.backend) return { before: local, after: [] };
    // The SET takes a round trip of its own, because commands such as VACUUM refuse to share one.
    if (limit !== this.#timeoutMs) {
      await connection.rows(`SET statement_timeout = ${limit}`);
      this.#timeoutMs = connection.status === "I" ? limit : undefined;
    }
    return { before: [], after: [] };
  }

  async #send(request: ExchangeRequest, run?: RunningStatement): Promise<string> {
    const { connection, write } = this.#parts;
    try {
      const exchange = new Exchange(request, connection, this.#typeNames ?? new Map(), run);
      const tag = await exchange.send();
      if (exchange.trailingRow && !request.parseOnly) {
        this.#values.noteSettings(exchange.trailingRow, exchange.hasColumns ? run?.notices : undefined);
        if (!write) reportUndone({ sql: request.sql, dialect: this.dialect, tag }, exchange.trailingRow, run?.notices);
      }
      return tag;
    } catch (error) {
      const mustRollBack = !write && connection.usable && connection.status !== "I";
      if (mustRollBack && !(await bestEffort("roll back a read", connection.rows("ROLLBACK")))) connection.close();
      throw statementError(error, write, request.sql);
    }
  }
}
