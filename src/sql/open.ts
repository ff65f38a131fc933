import { checkNames, oneOf, systemText, timeout, wholeNumber } from "../core/validate.js";
import { DEFAULT_FROZEN_MS } from "../leases/lease.js";
import type { Dialect } from "./lex.js";
import { LocalDatabase } from "./local/database.js";
import type { HelperSandbox } from "./local/helper-sandbox.js";
import { locationOf } from "./local/location.js";
import { ServerDatabase } from "./server/database.js";
import { findEndpoint } from "./server/endpoint.js";
import { type DatabaseTarget, findTarget } from "./target.js";
import type { Database, OpenOptions, QueryResult, RowOptions, Statement, WaitOptions } from "./types.js";

export const DEFAULT_SERVER_TIMEOUT_MS = 300_000;
export const DEFAULT_LOCAL_TIMEOUT_MS = 120_000;
const OPEN_OPTIONS = ["write", "timeoutMs", "signal", "config", "supervisor", "frozenMs", "memoryLimitBytes"];

export type LazyDatabase = Database & {
  /** The dialect in which the engine would read the next statement. */
  readonly dialect: Dialect;
  connect(options: WaitOptions): Promise<void>;
  /**
   * Runs plain changes as a `query` for each would, with a time limit for each, but faster. If it rejects, the error is
   * about the first statement whose result `onResult` did not get.
   */
  queryEach(changes: Statement[], options: RowOptions, onResult: (result: QueryResult) => void): Promise<void>;
};

/** Opens a database by its URL, or by its name in the config file, and logs in. Close it when you are done. */
export async function open(url: string, options: OpenOptions = {}): Promise<Database> {
  checkNames("option", options, OPEN_OPTIONS);
  const config = options.config === undefined ? undefined : systemText("config", options.config);
  const database = await openTarget(await findTarget(systemText("The database", url), config), options);
  try {
    await database.connect({ signal: options.signal });
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}

/** Leaves the login to the first call, whose time limit then covers it. `sandbox` confines a local database. */
export async function openTarget(
  target: DatabaseTarget,
  options: OpenOptions,
  sandbox?: HelperSandbox,
): Promise<LazyDatabase> {
  const write = oneOf("write", options.write, [false, true]);
  const location = locationOf(target);
  if (location) {
    const limit = options.memoryLimitBytes;
    return new LocalDatabase(location, {
      access: write ? "write" : location.path === undefined ? "tables" : "read",
      timeoutMs: timeout("timeoutMs", options.timeoutMs, target.timeoutMs ?? DEFAULT_LOCAL_TIMEOUT_MS),
      memoryLimitBytes: limit === undefined ? undefined : wholeNumber("memoryLimitBytes", limit, 2 ** 20, 2 ** 53),
      sandbox,
    });
  }
  return new ServerDatabase(await findEndpoint(target), {
    write,
    timeoutMs: timeout("timeoutMs", options.timeoutMs, target.timeoutMs ?? DEFAULT_SERVER_TIMEOUT_MS),
    required: oneOf("supervisor", options.supervisor, ["required", "optional"]) === "required",
    frozenMs: timeout("frozenMs", options.frozenMs, DEFAULT_FROZEN_MS),
  });
}
