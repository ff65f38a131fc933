import type { Driver } from "./driver.js";
import { postgresDriver } from "./postgres/driver.js";

export const DRIVERS: readonly Driver[] = [postgresDriver];

export function driverFor(scheme: string): Driver | undefined {
  return DRIVERS.find(({ schemes }) => schemes.includes(scheme));
}
