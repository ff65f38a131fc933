// A pipeline's inputs: which names they may have, how a run gets their values, and how a prompt uses them.
import { HawserError } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { checked } from "../../core/validate.js";
import { hint } from "../../core/words.js";
import type { PipelineInput } from "../types.js";

export const INPUT_NAME = /^[A-Za-z_][A-Za-z0-9_]{0,99}$/;
/** Together with the limit on the values, this bounds how far a prompt can grow. */
export const MAX_PLACEHOLDERS = 100;
/** Every task carries the values, and Linux allows one variable only 128 KiB. */
const MAX_INPUT_BYTES = 64 * 1024;
const PLACEHOLDER = /\$\{\{\s*inputs\.([^\s{}]*)\s*\}\}/g;

/** Through these variables, a value would choose the code that runs or where data goes. Bash overwrites some others. */
const RESERVED = [
  "_|__proto__|PATH|HOME|SHELL|ENV|IFS|CDPATH|GLOBIGNORE|EXECIGNORE|SHELLOPTS|POSIXLY_CORRECT|PS[0-4]|PROMPT_COMMAND",
  "PWD|OLDPWD|TMPDIR|TMOUT|UID|EUID|PPID|GROUPS|S?RANDOM|SECONDS|LINENO|SHLVL|OPT(IND|ERR)|FUNC(NAME|NEST)|HISTCMD",
  "PIPESTATUS|DIRSTACK|EPOCH(SECONDS|REALTIME)|ZDOTDIR|EDITOR|VISUAL|PAGER|BROWSER|LESS(OPEN|CLOSE)|CC|CXX|MAKEF(LAGS|ILES)",
  "BASH(OPTS|PID)?|(BASH|LD|DYLD|HAWSER|XDG|SSH|SSL_CERT|OPENSSL|ANTHROPIC|CLAUDE|OPENAI|CODEX)_.*|GCONV_PATH|GLIBC_TUNABLES",
  "GIT_(?!(REF|TAG|BRANCH|SHA|COMMIT)$).*|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED)|TAR_OPTIONS",
  "PYTHON(PATH|HOME|STARTUP|WARNINGS|BREAKPOINT|USERBASE)|PERL(5?LIB|5OPT|5DB)|RUBY(OPT|LIB)|CLASSPATH",
  "(_JAVA|JAVA_TOOL|JDK_JAVA)_OPTIONS|GOFLAGS|RUSTC_WRAPPER|PIP_(EXTRA_)?INDEX_URL",
].join("|");
const RESERVED_NAME = new RegExp(`^(${RESERVED})$`);
const RESERVED_IN_ANY_CASE = /^((https?|all|no)_proxy|npm_config_.*)$/i;

export const isReservedName = (name: string): boolean => RESERVED_NAME.test(name) || RESERVED_IN_ANY_CASE.test(name);

export function placeholdersIn(prompt: string): string[] {
  return Array.from(prompt.matchAll(PLACEHOLDER), ([, name = ""]) => name);
}

/** Replaces each placeholder in one pass, so a placeholder inside a value stays text. */
export function withInputs(prompt: string, values: Record<string, string> | undefined): string {
  return values ? prompt.replace(PLACEHOLDER, (placeholder, name: string) => values[name] ?? placeholder) : prompt;
}

/** Returns the value of each input. Throws one error that lists every missing, unknown or invalid input. */
export function inputValues(declared: Record<string, PipelineInput> = {}, given: object = {}): Record<string, string> {
  const names = Object.keys(declared);
  const entries = Object.entries(checked("inputs", given, is.object)).filter(([, value]) => value !== undefined);
  const problems = entries.flatMap(([name, value]) => {
    if (!names.includes(name)) {
      return `The pipeline has no input ${name}. ${names.length > 0 ? hint(name, names) : "It declares no inputs."}`;
    }
    if (typeof value !== "string") return `The input ${name} must be text.`;
    return value.includes("\0") ? `The input ${name} cannot hold a NUL character.` : [];
  });
  const chosen = new Map<string, string>(entries);
  const values = Object.entries(declared).map(([name, { default: fallback, description }]) => {
    const value = chosen.has(name) ? chosen.get(name) : fallback;
    const about = description ? ` (${description})` : "";
    if (value === undefined) problems.push(`The input ${name}${about} is missing. Give it with --input ${name}=VALUE.`);
    return [name, value ?? ""] as const;
  });
  if (problems.length > 0) throw new HawserError("INVALID_OPTION", problems.join("\n"));
  if (values.reduce((sum, [, value]) => sum + Buffer.byteLength(value), 0) > MAX_INPUT_BYTES) {
    const message = `The inputs have over ${MAX_INPUT_BYTES / 1024} KiB together. Put long text in a file, and give its path.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  return Object.fromEntries(values);
}
