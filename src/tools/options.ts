// Checks the options of `createTools`. A framework shows a failed call only to the model, so mistakes must throw here.
import { realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { errnoOf, HawserError } from "../core/errors.js";
import * as is from "../core/rules.js";
import * as check from "../core/validate.js";
import { resolveDirectory } from "../exec/inherit.js";
import { checkedSecrets, plan } from "../exec/plan.js";
import { directoryError } from "../process/start-error.js";
import { statusOf } from "../sandbox/paths.js";
import { checkedPolicy } from "../sandbox/policy.js";
import type { SandboxOptions } from "../sandbox/types.js";
import { checkedGroups, DEFAULT_GROUPS, refuseUnusedOptions } from "./groups.js";
import { DEFAULT_BEFORE_CALL_TIMEOUT_MS } from "./hook.js";
import type { KitParts } from "./kit.js";
import { invalidInput } from "./parameters.js";
import * as defaults from "./session.js";
import { borrowedShell, localShell, trialCommand } from "./shells.js";
import { MAX_OUTPUT_BYTES } from "./size.js";
import type { ToolkitOptions } from "./types.js";

export const MIN_OUTPUT_BYTES = 1024;

const SHELL_OPTIONS = ["cwd", "env", "state", "profile", "sandbox", "wrap", "limits", "requireKeeper"] as const;
const OTHER_OPTIONS = [
  "tools",
  "agents",
  "sqlFolders",
  "shell",
  "checkpoint",
  "databases",
  "waitMs",
  "timeoutMs",
  "maxOutputBytes",
  "redact",
  "strict",
  "beforeCall",
  "beforeCallTimeoutMs",
  "guard",
  "config",
  "supervisor",
] as const;

const GROUP_OPTIONS = {
  shell: [...SHELL_OPTIONS.filter((name) => name !== "cwd"), "shell", "checkpoint", "guard"],
  sql: ["databases", "sqlFolders"],
  agents: ["agents", "sandbox", "limits", "env"],
};

export async function partsOf(options: ToolkitOptions): Promise<KitParts> {
  check.checkNames("option", options, [...SHELL_OPTIONS, ...OTHER_OPTIONS]);
  check.oneOf("strict", options.strict, [true, false]);
  const { shell, wrap, databases } = options;
  const settings = settingsOf(options);
  refuseUnusedOptions(settings, GROUP_OPTIONS, options);
  async function openDatabases() {
    if (databases === undefined && options.guard === undefined) return [];
    return (await import("./sql/named-databases.js")).openNamedDatabases(databases ?? {}, settings);
  }
  const asksForSql = databases !== undefined || options.tools !== undefined;
  const hasSql = settings.groups.includes("sql") && (asksForSql || (shell === undefined && wrap === undefined));
  const parts = { settings, openDatabases: hasSql ? openDatabases : undefined };
  const given = SHELL_OPTIONS.filter((name) => options[name] !== undefined);

  if (shell === undefined) {
    const { cwd } = settings;
    settings.state = options.state ?? defaults.DEFAULT_STATE;
    const own = Object.fromEntries(given.map((name) => [name, options[name]]));
    const sandbox = sandboxOf(options, cwd);
    settings.agents = { options: options.agents, sandbox, limits: options.limits, env: options.env };
    const shells = localShell({ ...own, cwd, state: settings.state, sandbox });
    return { ...parts, shells, isConfined: Boolean(options.sandbox || options.limits || options.requireKeeper) };
  }
  if (typeof shell?.start !== "function") throw check.invalid("shell", "a shell from createShell or connect", shell);
  if (given[0]) throw invalidInput(`${given[0]} cannot be combined with shell. Pass it to createShell.`);
  const trial = await trialCommand(shell);
  if (hasSql && trial.denials) {
    const message =
      "SQL cannot join the sandbox of a shell that you pass in. Give createTools sandbox instead of shell.";
    throw new HawserError("SANDBOX_UNAVAILABLE", message);
  }
  settings.cwd = trial.shell?.cwd ?? settings.cwd;
  settings.sqlFolders = settings.sqlFolders.with(0, realpathSync(settings.cwd));
  return { ...parts, shells: borrowedShell(shell), isConfined: false };
}

/** The file of `config` holds passwords, and hawser obeys it outside the sandbox, so the sandbox hides it. */
function sandboxOf({ sandbox, config }: ToolkitOptions, cwd: string): ToolkitOptions["sandbox"] {
  if (sandbox === undefined || config === undefined) return sandbox;
  checkedPolicy(sandbox, cwd, process.env.HOME);
  const given: SandboxOptions = typeof sandbox === "string" ? { extends: sandbox } : sandbox;
  const { denyRead = [], denyWrite = [] } = given.filesystem ?? {};
  const file = resolve(config);
  return {
    ...given,
    filesystem: { ...given.filesystem, denyRead: [...denyRead, file], denyWrite: [...denyWrite, file] },
  };
}

function settingsOf(options: ToolkitOptions): defaults.ToolSettings {
  const { waitMs = defaults.DEFAULT_WAIT_MS, maxOutputBytes = defaults.DEFAULT_MAX_OUTPUT_BYTES } = options;
  const leaseOptions = { guard: options.guard, config: options.config, supervisor: options.supervisor };
  plan("", { ...leaseOptions, checkpoint: options.checkpoint, cwd: "/" });
  if (options.databases !== undefined) check.checked("databases", options.databases, is.object);
  const cwd = existingDirectory(resolveDirectory(options.cwd));
  return {
    setBy: "field",
    checkpoint: options.checkpoint,
    hasUnknownBounds: options.shell !== undefined || options.wrap !== undefined,
    groups: options.tools === undefined ? DEFAULT_GROUPS : checkedGroups("tools", options.tools),
    cwd,
    sqlFolders: realFolders("sqlFolders", [
      cwd,
      ...check.checked("sqlFolders", options.sqlFolders ?? [], is.listOf(is.string)),
    ]),
    waitMs: check.wholeNumber("waitMs", waitMs, 0, defaults.MAX_WAIT_MS),
    timeoutMs: check.timeout("timeoutMs", options.timeoutMs, defaults.DEFAULT_TIMEOUT_MS),
    maxOutputBytes: check.wholeNumber("maxOutputBytes", maxOutputBytes, MIN_OUTPUT_BYTES, MAX_OUTPUT_BYTES),
    redact: checkedSecrets(options.redact),
    beforeCall: check.callback("beforeCall", options.beforeCall),
    beforeCallTimeoutMs: check.timeout(
      "beforeCallTimeoutMs",
      options.beforeCallTimeoutMs,
      DEFAULT_BEFORE_CALL_TIMEOUT_MS,
    ),
    leaseOptions,
  };
}

/** A relative path starts at this process's directory. */
export function realFolders(option: string, paths: readonly string[]): string[] {
  return paths.map((path) => {
    // A client's config file is not read by a shell, which would expand the tilde.
    const expanded = path.replace(/^~(?=\/|$)/, homedir);
    if (!statusOf(`${expanded}/.`) || path === "")
      throw invalidInput(`${option} names ${JSON.stringify(path)}, which is not a folder. Create it first.`);
    return realpathSync.native(expanded);
  });
}

export function existingDirectory(path: string): string {
  try {
    statSync(`${path}/.`);
    return path;
  } catch (error) {
    throw directoryError(errnoOf(error) ?? "ENOENT", path);
  }
}
