import type { Work } from "../../leases/work.js";
import type { Target } from "../target.js";
import type { Driver, Job, Resolved } from "./driver.js";
import { DRIVERS, driverFor } from "./drivers.js";
import { badUrl, formatServerUrl, parseServerUrl } from "./url.js";

/** A server, and how to log in to it. */
export interface Endpoint extends Resolved<unknown> {
  driver: Driver;
  /** Its URL with no credential and no parameters. */
  label: string;
  source: Source;
}

/** What the ledger has instead of credentials. */
export interface Source {
  address: string;
  hadSecret: boolean;
  named?: Target["named"];
}

export type QueryWork = Work<unknown, { login: unknown; job?: unknown }> & { source: Source };

export async function findEndpoint({ url: text, password, named }: Target): Promise<Endpoint> {
  const url = parseServerUrl(text);
  const driver = driverFor(url.scheme);
  if (!driver) {
    throw badUrl(
      `begins with ${url.scheme}://. hawser knows: ${DRIVERS.map(({ schemes }) => `${schemes[0]}://`).join(", ")}, duckdb:, sqlite:.`,
    );
  }
  const resolved = await driver.resolve({ ...url, scheme: driver.schemes[0], password: password ?? url.password });
  const source = { address: formatServerUrl(resolved.address), hadSecret: resolved.hadSecret, named };
  return { ...resolved, driver, label: formatServerUrl(resolved.address, false), source };
}

export function workAt(
  { driver, label, login, source }: Endpoint,
  { id, ref, secret }: Job,
  what = "query",
): QueryWork {
  return { id, kind: driver.schemes[0], label: `${what} on ${label}`, ref, secret: { login, job: secret }, source };
}
