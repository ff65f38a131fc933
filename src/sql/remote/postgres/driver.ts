import type { Driver } from "../driver.js";
import { PostgresCanceller, type PostgresRef } from "./cancel.js";
import { type PostgresLogin, resolveLogin } from "./login.js";
import { connect, DIALECT } from "./session.js";
import { type BackendKey, loadPg } from "./wire.js";

export const postgresDriver: Driver<PostgresLogin, PostgresRef, BackendKey> = {
  schemes: ["postgres", "postgresql"],
  dialect: DIALECT,
  hasSessionState: true,
  load: loadPg,
  resolve: resolveLogin,
  connect,
  canceller: (login, ref, key) => new PostgresCanceller(login, ref, key),
};
