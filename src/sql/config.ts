import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { errnoOf, HawserError } from "../core/errors.js";
import { readText } from "../core/text.js";
import { didYouMean } from "../core/words.js";

const MAX_CONFIG_BYTES = 256 * 1024;
/** The longest wait for a pipe, such as a secret store's output. The call's own timeout may be in the unread file. */
const CONFIG_WAIT_MS = 30_000;
const MAX_NAMES_SHOWN = 20;

export function isConnectionName(text: string): boolean {
  return /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]{0,63}$/u.test(text);
}

export async function findConnection(name: string, config: string | undefined) {
  const path = configPath(config);
  const text = await readConfig(path, name);
  // The YAML parser and zod are slow to load, and a database that is given by its URL needs neither.
  const connections = (await import("./config-schema.js")).parseConfig(text, path);
  const parseConnection = connections.get(name);
  if (!parseConnection) throw unknownConnection(name, [...connections.keys()].filter(isConnectionName), path);
  const { url, password, timeout } = parseConnection();
  return { url, password, timeoutMs: timeout, named: { name, config: path } };
}

export function configPath(given: string | undefined): string {
  if (given === "") throw new HawserError("INVALID_OPTION", "The config file's path is empty.");
  const chosen = given ?? process.env.HAWSER_CONFIG;
  return chosen ? resolve(chosen) : defaultConfigPath();
}

/** The default is never in the current directory, where a cloned repository could send secrets to its own host. */
export function defaultConfigPath(): string {
  const { XDG_CONFIG_HOME } = process.env;
  const folder = XDG_CONFIG_HOME && isAbsolute(XDG_CONFIG_HOME) ? XDG_CONFIG_HOME : join("/", homedir(), ".config");
  return join(folder, "hawser/config.yaml");
}

async function readConfig(path: string, name: string): Promise<string> {
  try {
    return await readText({ path, silenceMs: CONFIG_WAIT_MS }, `the config file ${path}`, MAX_CONFIG_BYTES);
  } catch (error) {
    if (errnoOf(error) !== "ENOENT") throw error;
    const message = `There is no config file ${path} in which to look up "${name}". Give a URL, or a file with --config or HAWSER_CONFIG.`;
    throw new HawserError("INVALID_OPTION", message, { errno: "ENOENT", path });
  }
}

function unknownConnection(name: string, names: string[], path: string): HawserError {
  const more = names.length > MAX_NAMES_SHOWN ? ` and ${names.length - MAX_NAMES_SHOWN} more` : "";
  const all = `It has: ${names.slice(0, MAX_NAMES_SHOWN).join(", ")}${more}.`;
  const hint = didYouMean(name, names) ?? (names[0] ? all : 'Add it under "connections:".');
  return new HawserError("INVALID_OPTION", `${path} has no connection "${name}". ${hint}`, { path });
}
