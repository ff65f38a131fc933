// The interface that each kind of server implements. statement.ts handles deadlines, leases and caps for all of them.
import type { Canceller } from "../../leases/work.js";
import type { Dialect } from "../lex.js";
import type { Notices } from "../notices.js";
import type { Param } from "../params.js";
import type { WireRows } from "../rows.js";
import type { Column, JobState, QueryResult, Value } from "../types.js";
import type { ServerUrl } from "./url.js";

/** `Login`, `Ref` and `Secret` are sent to the supervisor as JSON. Only `load` may import third-party code. */
export interface Driver<Login = unknown, Ref = unknown, Secret = unknown> {
  /** The URL schemes of this kind of server. The first is also the driver's name. */
  schemes: readonly [string, ...string[]];
  /** The dialect that is assumed until a session reports its own. */
  dialect: Dialect;
  /** Whether statements share a connection's state, and so must run one at a time. */
  hasSessionState: boolean;
  load(): Promise<unknown>;
  /** Checks a URL, and fills in what the environment or the current directory decides. It sends nothing. */
  resolve(url: ServerUrl): Promise<ResolvedLogin<Login>>;
  /** Rejects with `CONNECTION_FAILED` or `LOGIN_FAILED`. When `signal` aborts, it gives up and closes its socket. */
  connect(login: Login, options: SessionOptions): Promise<ServerSession<Ref, Secret>>;
  /** The canceller must never touch other work, even if ids were reused. `hawser reconcile` has no `secret`. */
  canceller(login: Login, ref: Ref, secret: Secret | undefined): Canceller;
}

export interface SessionOptions {
  write: boolean;
  signal: AbortSignal;
}

export interface ResolvedLogin<Login> {
  /** Everything that is needed to log in from a process that has no environment and another directory. */
  login: Login;
  /** The completed URL, without credentials. It is shown to the user and recorded in the ledger. */
  address: Omit<ServerUrl, "scheme" | "password">;
  /** Whether the URL held a credential that `address` lacks. */
  hadSecret: boolean;
  /** Whether the login has settings that a supervisor of hawser 0.1.0 would ignore, and so must not receive. */
  needsVersion2?: boolean;
}

/** One logged-in session. Its sockets do not keep Node alive. */
export interface ServerSession<Ref = unknown, Secret = unknown> {
  readonly usable: boolean;
  /** The transaction's state as the server last reported it, even after the connection has ended. */
  readonly transaction: QueryResult["transaction"];
  /** The dialect in which the server would read the next statement. The default is the driver's dialect. */
  readonly dialect?: Dialect;
  /** The notices that the server sent outside any statement, such as during the login. */
  readonly notices?: Notices;
  /** Whether a statement might commit the open transaction. */
  mayCommit?(sql: string): boolean;
  /**
   * Runs one statement. Rejects with `QUERY_FAILED` or `READ_ONLY` for the server's errors, and with `CONNECTION_LOST`
   * for the network's. Sets `run.transactionOutcome` if a failure has ended the open transaction.
   */
  run(request: StatementRequest, run: RunningStatement<Ref, Secret>): Promise<StatementEnd>;
  /**
   * Asks the server to stop the running statement and keep the session. Once the promise has settled, the request
   * cannot hit a later statement. Without this method, only the lease's canceller stops a statement.
   */
  interrupt?(signal: AbortSignal): Promise<void>;
  /** Has the server check a statement without running it. Rejects as `run` does, or with `SqlSyntaxError`. */
  check(sql: string, run: RunningStatement<Ref, Secret>): Promise<void>;
  /** Only a server whose jobs outlive their connection has these methods. */
  jobs?: {
    /** Resolves once the server has accepted the job. */
    submit(request: StatementRequest, run: RunningStatement<Ref, Secret>): Promise<void>;
    status(id: string, signal: AbortSignal): Promise<JobState>;
    /** Waits for the job and delivers its rows. It takes no lease. */
    fetch(id: string, run: RunningStatement<Ref, Secret>): Promise<StatementEnd>;
    job(id: string): ServerJob<Ref, Secret>;
  };
  /** Closes the connection at once, which makes pending requests reject. It is safe to call again. */
  close(): void;
}

export interface StatementRequest {
  sql: string;
  params: Param[];
  /** The time limit that the server is to enforce, which may be `Infinity`. */
  limitMs: number;
  /** Set for a plain change. It says whether another comes right before it, and right after it, in the same script. */
  change?: { follows: boolean; precedes: boolean } | undefined;
}

export type StatementEnd = Pick<QueryResult, "affectedRows">;

export interface ServerJob<Ref = unknown, Secret = unknown> {
  id: string;
  /** The data that tells this job from all others. It is recorded in the ledger. */
  ref: Ref;
  secret: Secret;
}

/** A driver's view of one statement. */
export interface RunningStatement<Ref = unknown, Secret = unknown> {
  /** Aborts when the driver should give up every wait. A session with `interrupt` is closed instead. */
  readonly signal: AbortSignal;
  /** The call's timeout, which may be `Infinity`. */
  readonly limitMs: number;
  /** Takes the job's lease. Submit the job as soon as this resolves, with no other wait, and never if it rejects. */
  takeLease(job: ServerJob<Ref, Secret>): Promise<void>;
  /** Reports that the server has finished or definitely refused the leased job. Otherwise the job is cancelled. */
  jobEnded(): void;
  progress(state: string): void;
  columns(columns: Column[]): void;
  /** Delivers rows. If it returns a promise, read no more until that resolves. The promise never rejects. */
  rows(rows: Value[][] | WireRows): Promise<void> | undefined;
  /** Whether `rows` accepts `WireRows`. */
  readonly takesWireRows?: boolean;
  /** Whether no more rows are wanted, so that they need not be decoded or downloaded. */
  readonly full: boolean;
  /** The warnings that go into the result, or into the error. */
  readonly notices: Notices;
  /** What became of the transaction, if the statement failed and ended it. */
  transactionOutcome: "rolled-back" | "unknown" | undefined;
}
