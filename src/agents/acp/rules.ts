// The rules of `allowedTools` and `disallowedTools`, as they apply to the tool calls of an ACP agent.
import { HawserError } from "../../core/errors.js";
import { either } from "../../core/words.js";

/** The protocol's kinds of tool. Its `execute` is called `shell`, as in the events of Codex. */
export const TOOL_NAMES = "shell read search edit delete move fetch think switch_mode other".split(" ");
/** With Claude Code's names, one list of rules can serve both kinds of agent. */
const ALIASES = new Map([
  ["execute", "shell"],
  ["Bash", "shell"],
  ["Read", "read"],
  ["Edit", "edit"],
  ["Write", "edit"],
  ["WebFetch", "fetch"],
]);
/** With any of these, a command line can do more than run the program that it begins with. */
const SHELL_SYNTAX = /[;&|`$<>(){}\n\r]/;

export interface ToolRule {
  name: string;
  command: string | undefined;
  isPrefix: boolean;
}

export interface ToolUse {
  name: string;
  /** It is empty if the agent did not say. */
  command: string;
  paths: readonly string[];
}

export function parseRules(rules: readonly string[] = []): ToolRule[] {
  return rules.map((rule) => {
    const [, word = "", command, prefix] = /^(\w+)(?:\(([^*]+?)(:\*| \*)?\))?$/.exec(rule) ?? [];
    const name = ALIASES.get(word) ?? word;
    if (command === undefined ? TOOL_NAMES.includes(name) : name === "shell" && command.trim()) {
      return { name, command: command?.trim(), isPrefix: prefix !== undefined };
    }
    const message = `hawser cannot apply the rule ${JSON.stringify(rule)} to an ACP agent. Write shell(COMMAND), shell(PREFIX:*), or a kind of tool: ${either(TOOL_NAMES)}.`;
    throw new HawserError("INVALID_OPTION", message);
  });
}

export function allows({ name, command, isPrefix }: ToolRule, use: ToolUse): boolean {
  if (name !== use.name) return false;
  if (command === undefined || command === use.command) return true;
  return isPrefix && use.command.startsWith(`${command} `) && !SHELL_SYNTAX.test(use.command);
}

/** The rule's words may be anywhere in the command line. A command that the agent does not name may be the forbidden one. */
export function forbids({ name, command }: ToolRule, use: ToolUse): boolean {
  if (name !== use.name) return false;
  return command === undefined || use.command === "" || wordsOf(use.command).includes(wordsOf(command));
}

function wordsOf(command: string): string {
  return ` ${command} `.replace(/["'\\]/g, "").replace(/[\s;&|`<>(){}/]+/g, " ");
}
