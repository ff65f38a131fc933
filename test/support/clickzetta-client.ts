import { onTestFinished } from "vitest";
import { startClickZetta } from "./clickzetta.js";
import { SQL_LIBRARY } from "./owner.js";

/** From the build, which has a supervisor to start. */
export const { open } = await import(SQL_LIBRARY);

/** A stand-in server and a database on it, for the current test. */
export async function connected(options = {}, serverOptions = {}) {
  const server = await startClickZetta(serverOptions);
  const db = await open(server.url, options);
  onTestFinished(() => db.close());
  return { server, db };
}
