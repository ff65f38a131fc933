// Checks the `sandbox` option, and turns it into a policy. This file reads no file, and is loaded for every command.

import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { HawserError } from "../core/errors.js";
import * as is from "../core/rules.js";
import { checkPaths, checkSize } from "../core/size-limits.js";
import { checked, checkNames, oneOf, systemText } from "../core/validate.js";
import { type HostPattern, type HostRules, parsePattern, targetText } from "./hosts.js";
import type { SandboxOption, SandboxOptions } from "./types.js";

const MAX_ENTRIES = 500;
/** Each folder above a protected path needs a look, and may need a mount. */
const MAX_LEVELS = 100;
/** No host has a name of over 253 characters. */
const MAX_HOST_CHARACTERS = 300;
export const PATH_LISTS = ["allowWrite", "denyWrite", "denyRead", "allowRead"] as const;

/** A checked `sandbox` option. Its paths are absolute, but may still have links in them. */
export interface Policy extends HostRules, Record<(typeof PATH_LISTS)[number] | "allowUnixSockets", readonly string[]> {
  extends: "workspace" | "read-only";
  level: SandboxOptions["level"];
  /** The directory from which the project is found. */
  cwd: string;
  /** The project, for a sandbox that repeats an earlier one. A command may since have changed what `cwd` leads to. */
  project?: string;
}

/** `HOME` is that of the command's owner, and never one that a script has exported. */
export function checkedPolicy(option: SandboxOption, cwd: string, HOME: string | undefined): Policy {
  const given = typeof option === "object" ? option : { extends: oneOf("sandbox", option, ["workspace", "read-only"]) };
  checkNames("sandbox field", given, ["extends", "level", "filesystem", "network"]);
  const { filesystem = {}, network = {}, level }: SandboxOptions = given;
  checkNames("sandbox.filesystem field", filesystem, PATH_LISTS);
  checkNames("sandbox.network field", network, [
    "allowedDomains",
    "deniedDomains",
    "allowUnixSockets",
    "allowLocalBinding",
  ]);
  oneOf("sandbox.network.allowLocalBinding", network.allowLocalBinding, [true]);
  checkDepth("The sandbox's directory", resolve(cwd));
  const paths = (name: string, list: unknown) => {
    const entries = entriesOf(name, list);
    checkPaths(name, entries);
    const absolute = entries.map((path) => absolutePath(name, path, cwd, HOME));
    checkPaths(name, absolute);
    for (const path of absolute) checkDepth(`A path in ${name}`, path);
    return absolute;
  };
  return {
    extends: oneOf("sandbox.extends", given.extends, ["read-only", "workspace"]),
    level: level === undefined ? level : oneOf("sandbox.level", level, ["full", "no-namespaces"]),
    cwd,
    allowWrite: paths("allowWrite", filesystem.allowWrite),
    denyWrite: paths("denyWrite", filesystem.denyWrite),
    denyRead: paths("denyRead", filesystem.denyRead),
    allowRead: paths("allowRead", filesystem.allowRead),
    allowedDomains: patterns("allowedDomains", network.allowedDomains),
    deniedDomains: patterns("deniedDomains", network.deniedDomains),
    allowUnixSockets: paths("allowUnixSockets", network.allowUnixSockets),
  };
}

/** The option that gives this policy again, for a process with the same directory. It is plain JSON. */
export function optionOf(policy: Policy): SandboxOptions {
  const { allowWrite, denyWrite, denyRead, allowRead, allowedDomains, deniedDomains, allowUnixSockets } = policy;
  return {
    extends: policy.extends,
    level: policy.level,
    filesystem: { allowWrite, denyWrite, denyRead, allowRead },
    network: {
      allowedDomains: allowedDomains.map(targetText),
      deniedDomains: deniedDomains.map(targetText),
      allowUnixSockets,
    },
  };
}

export function sandboxUnavailable(problem: string, remedy: string, cause?: unknown): HawserError {
  return new HawserError("SANDBOX_UNAVAILABLE", `The command did not run, because ${problem}. ${remedy}`, { cause });
}

function checkDepth(name: string, path: string): void {
  checkSize(name, path.split("/").length - 1, MAX_LEVELS, "levels");
}

function entriesOf(name: string, list: unknown = []): string[] {
  const entries = checked(name, list as string[], is.listOf(is.string));
  checkSize(name, entries.length, MAX_ENTRIES, "entries");
  return entries.map((entry, index) => systemText(`${name}[${index}]`, entry));
}

/** A pattern that was taken for a name would protect nothing. */
function absolutePath(name: string, given: string, cwd: string, HOME: string | undefined): string {
  const path = given.replace(/(?<=.)\/\*\*$/, "");
  if (path === "" || path.includes("*") || /^~[^/]/.test(path)) {
    const message = `${name} has the entry ${JSON.stringify(given)}. Name a file or a folder, with no pattern and no ~USER.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  return resolve(cwd, path.startsWith("~") ? join(HOME || homedir(), path.slice(1)) : path);
}

function patterns(name: string, list: unknown): HostPattern[] {
  return entriesOf(name, list).map((text) => {
    checkSize(`An entry of ${name}`, text.length, MAX_HOST_CHARACTERS, "characters");
    const pattern = parsePattern(text);
    if (pattern) return pattern;
    const shown = text.includes("@") ? "an entry with a user's name" : `the entry ${JSON.stringify(text)}`;
    const message = `${name} has ${shown}. Write a host such as example.com, *.example.com or 127.0.0.1:8080.`;
    throw new HawserError("INVALID_OPTION", message);
  });
}
