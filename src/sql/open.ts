import { checkNames, oneOf, systemText, timeout } from "../core/validate.js";
import { DEFAULT_FROZEN_MS } from "../leases/lease.js";
import { RemoteDatabase } from "./remote/database.js";
import { findEndpoint } from "./remote/endpoint.js";
import { findTarget, type Target } from "./target.js";
import type { Database, OpenOptions } from "./types.js";

export const DEFAULT_REMOTE_TIMEOUT_MS = 300_000;

/** Opens a database by its URL, or by its name in the config file, and logs in. */
export async function open(url: string, options: OpenOptions = {}): Promise<Database> {
  const database = await openLazily(url, options);
  await database.connect({ signal: options.signal });
  return database;
}

/** Leaves the login to the first call, whose deadline then covers it. */
export async function openLazily(url: string, options: OpenOptions = {}): Promise<RemoteDatabase> {
  checkNames("option", options, ["write", "timeoutMs", "signal", "config", "supervisor", "frozenMs"]);
  const config = options.config === undefined ? undefined : systemText("config", options.config);
  return openTarget(await findTarget(systemText("The database", url), config), options);
}

/** As `openLazily`, for a caller that has already looked the name up. */
export async function openTarget(target: Target, options: OpenOptions): Promise<RemoteDatabase> {
  return new RemoteDatabase(await findEndpoint(target), {
    write: oneOf("write", options.write, [false, true]),
    timeoutMs: timeout("timeoutMs", options.timeoutMs, target.timeoutMs ?? DEFAULT_REMOTE_TIMEOUT_MS),
    required: oneOf("supervisor", options.supervisor, ["required", "optional"]) === "required",
    frozenMs: timeout("frozenMs", options.frozenMs, DEFAULT_FROZEN_MS),
  });
}
