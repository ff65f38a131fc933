// Decides whether an ACP agent may make a tool call.
import { resolve } from "node:path";
import { PROTECTED_NAMES } from "../../sandbox/defaults.js";
import { isWithin, realPath, statusOf } from "../../sandbox/paths.js";
import type { DialogueContext } from "../adapter.js";
import type { Permissions } from "../types.js";
import { allows, forbids, parseRules, type ToolRule, type ToolUse } from "./rules.js";

const CHANGING = ["edit", "delete", "move"];
const READING = ["read", "search"];
const MAX_PATHS = 1000;
const MAX_PATH_CHARACTERS = 4096;

export class PermissionPolicy {
  readonly #permissions: Permissions;
  readonly #allowed: ToolRule[];
  readonly #forbidden: ToolRule[];
  readonly #folder: string;

  constructor({ permissions, allowedTools, disallowedTools }: DialogueContext, folder: string) {
    this.#permissions = permissions;
    this.#allowed = parseRules(allowedTools);
    this.#forbidden = parseRules(disallowedTools);
    this.#folder = realPath(folder);
  }

  get allowsEverything(): boolean {
    return this.#permissions === "bypass" && this.#forbidden.length === 0;
  }

  /** Returns the reason to deny a request, or `undefined` to allow it. */
  objectionTo(use: ToolUse): string | undefined {
    if (this.#forbidden.some((rule) => forbids(rule, use))) return "a rule denies it";
    if (this.#permissions === "bypass") return undefined;
    const isChange = CHANGING.includes(use.name);
    if (isChange && this.#permissions === "read-only") return "the permissions are read-only";
    if (use.name === "think" || this.#allowed.some((rule) => allows(rule, use))) return undefined;
    if (!isChange && !READING.includes(use.name)) return "no rule allows it";
    if (use.paths.length === 0 && use.name !== "search") return "the request names no file";
    if (use.paths.length > MAX_PATHS) return `the request names more than ${MAX_PATHS} files`;
    const paths = use.paths.map((path) => this.#pathInFolder(path));
    if (paths.includes(undefined)) return "it may reach outside the agent's folder";
    if (isChange && paths.some(isProtected)) return "it would change settings that can make code run";
    return undefined;
  }

  /** Whether a call that the agent made without asking went against the settings, rather than merely beyond them. */
  isViolatedBy(use: ToolUse): boolean {
    if (this.#forbidden.some((rule) => forbids(rule, use) && (use.command !== "" || !rule.command))) return true;
    const isKnown = use.paths.length > 0 || this.#permissions === "read-only";
    return CHANGING.includes(use.name) && isKnown && this.objectionTo(use) !== undefined;
  }

  /** Agents differ in how they read `~`, a URL, and `..` after a link. So such a path counts as outside. */
  #pathInFolder(path: string): string | undefined {
    if (path.length > MAX_PATH_CHARACTERS || /^~|^\w+:\/\/|(^|\/)\.\.(\/|$)/.test(path)) return undefined;
    const real = realPath(resolve(this.#folder, path));
    if (!isWithin(real, this.#folder)) return undefined;
    // Any link that is left leads to nothing yet, and a write through it could make a file anywhere.
    for (let part = real; part !== this.#folder; part = resolve(part, "..")) {
      if (statusOf(part)?.isSymbolicLink()) return undefined;
    }
    return real.slice(this.#folder.length);
  }
}

/** These include an agent's own settings, with which it could stop asking. `path` begins with a slash. */
function isProtected(path = ""): boolean {
  const names = path.toLowerCase().split("/");
  return names.includes(".git") || PROTECTED_NAMES.includes(names[1] ?? "");
}
