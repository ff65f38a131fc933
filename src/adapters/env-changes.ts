import type { Env } from "../exec/types.js";

/** Frameworks pass whole environments, and hawser takes changes: these turn `from` into `to`. */
export function envChanges(from: Env, to: Env): Env {
  const names = new Set([...Object.keys(from), ...Object.keys(to)]);
  return Object.fromEntries([...names].filter((name) => from[name] !== to[name]).map((name) => [name, to[name]]));
}
