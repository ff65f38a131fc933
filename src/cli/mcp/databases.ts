import { isConnectionName } from "../../sql/config.js";
import { hasScheme } from "../../sql/config-values.js";
import { guardedEndpoint } from "../../sql/server/postgres/guard.js";
import type { ToolSettings } from "../../tools/session.js";
import type { Connections } from "../../tools/sql/connections.js";
import { openNamedDatabase, withOptionInError } from "../../tools/sql/named-databases.js";
import { usageError } from "../flags.js";
import { findDatabase } from "../sql/find-database.js";

const UNNAMED = "main";
const VARIABLE = /^\$\{([A-Za-z_]\w*)\}$/;

/**
 * Checks --db, --write and --guard without logging in, and returns the databases to serve. This is done at the start,
 * when the client shows an error to the person who wrote the flag.
 */
export async function checkDatabases(flags: string[], writable: string[], mcp: ToolSettings): Promise<Connections[]> {
  const { guard, config } = mcp.leaseOptions;
  if (guard !== undefined) await withOptionInError("--guard", guardedEndpoint(guard, config));
  const databases: Connections[] = [];
  for (const flag of flags) {
    const isUnnamed = hasScheme(flag) || VARIABLE.test(flag);
    const [name = "", text = name] = isUnnamed ? [UNNAMED, flag] : flag.split(/=(.*)/s, 2);
    if (!isConnectionName(name)) throw usageError("--db needs a URL, NAME=URL, or a NAME from the config file.");
    if (databases.some(({ settings }) => settings.name === name))
      throw usageError(`--db ${name} is given twice. Give each database its own name.`);
    const write = writable.includes(name);
    const target = await withOptionInError(`--db ${name}`, findDatabase(fromVariable(name, text), config));
    databases.push(await withOptionInError(`--db ${name}`, openNamedDatabase(name, target, write, mcp)));
  }
  const names = databases.map(({ settings }) => settings.name);
  if (writable.every((name) => names.includes(name))) return databases;
  throw usageError(`--write needs the name of a --db, and there ${names[0] ? `are: ${names.join(", ")}` : "is none"}.`);
}

/** A URL in a variable keeps its password out of the client's config file. Not every client expands variables. */
function fromVariable(name: string, text: string): string {
  const variable = VARIABLE.exec(text)?.[1];
  if (variable === undefined) return text;
  const url = process.env[variable];
  if (url && hasScheme(url)) return url;
  throw usageError(`--db ${name}: the environment variable ${variable} ${url ? "does not hold a URL" : "is not set"}.`);
}
