import { parseArgs } from "node:util";
import bytes from "bytes";
import ms from "ms";
import { HawserError } from "../core/errors.js";

export interface Flag {
  /** What the value is called in the help. A flag without one is a switch. */
  value?: string;
  multiple?: true;
  short?: string;
  help: string;
}

type Values<Flags> = {
  [Name in keyof Flags]?: Flags[Name] extends { multiple: true }
    ? string[]
    : Flags[Name] extends { value: string }
      ? string
      : boolean;
};

export interface Parsed<Flags> {
  values: Values<Flags>;
  operands: string[];
  /** What follows `--`, if that is there. */
  rest: string[] | undefined;
}

export const HELP_FLAG = { short: "h", help: "show this help" } as const;

export function usageError(message: string): HawserError {
  return new HawserError("INVALID_OPTION", message);
}

export function parseFlags<Flags extends Record<string, Flag>>(
  command: string,
  args: string[],
  flags: Flags,
): Parsed<Flags> {
  const options = Object.fromEntries(
    Object.entries(flags).map(([name, { value, multiple, short }]) => [
      name,
      {
        type: value ? ("string" as const) : ("boolean" as const),
        multiple: multiple ?? false,
        ...(short && { short }),
      },
    ]),
  );
  // Not strict, because Node's own message for an unknown flag advises `--`, which means something else here.
  const { values, tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const end = tokens.find(({ kind }) => kind === "option-terminator")?.index;
  const operands: string[] = [];
  for (const token of tokens) {
    if (token.kind === "positional" && token.index < (end ?? Infinity)) operands.push(token.value);
    if (token.kind !== "option") continue;
    const flag = Object.hasOwn(flags, token.name) ? flags[token.name] : undefined;
    if (!flag) throw usageError(`Unknown flag ${token.rawName}. See: hawser ${command} --help`);
    const missing = token.value === undefined || (!token.inlineValue && token.value.startsWith("--"));
    if (flag.value && missing) throw usageError(`${token.rawName} needs a value: ${token.rawName} ${flag.value}`);
    if (!flag.value && token.value !== undefined) throw usageError(`${token.rawName} takes no value.`);
  }
  return { values: values as Values<Flags>, operands, rest: end === undefined ? undefined : args.slice(end + 1) };
}

export function describeFlags(flags: Record<string, Flag>): string {
  const rows = Object.entries(flags).map(([name, { value, short, help }]) => ({
    usage: `${short ? `-${short}, ` : ""}--${name}${value ? ` ${value}` : ""}`,
    help,
  }));
  const width = Math.max(...rows.map(({ usage }) => usage.length));
  return rows.map(({ usage, help }) => `  ${usage.padEnd(width)}  ${help}\n`).join("");
}

/** A bare number is refused: `timeout` takes it for seconds, and the library for milliseconds. */
export function duration(flag: string, text: string | undefined, least: 0 | 1): number | undefined {
  if (text === undefined) return undefined;
  if (least > 0 && text.toLowerCase() === "none") return Infinity;
  const parsed = /[a-z]$/i.test(text.trim()) || text === "0" ? ms(text.trim() as ms.StringValue) : undefined;
  if (parsed !== undefined && (least > 0 ? parsed > 0 : parsed >= 0)) return parsed;
  const expected = least > 0 ? 'above 0, such as 500ms, 30s or 5m, or "none"' : "such as 0s, 500ms or 30s";
  throw usageError(`${flag} needs a duration with a unit, ${expected}, but got "${text}".`);
}

export function size(flag: string, text: string | undefined, most = Infinity): number | undefined {
  if (text === undefined) return undefined;
  const parsed = /^\d+(\.\d+)? *([kmg]i?)?b$|^\d+$/i.test(text) ? bytes.parse(text.replace(/i/i, "")) : null;
  if (parsed === null) throw usageError(`${flag} needs a size such as 4096, 50KiB or 64MiB, but got "${text}".`);
  if (parsed > most) throw usageError(`${flag} can be at most ${most} bytes, but got "${text}".`);
  return parsed;
}

export function choice<const T extends string>(
  flag: string,
  text: string | undefined,
  choices: readonly T[],
): T | undefined {
  const chosen = choices.find((candidate) => candidate === text?.toLowerCase());
  if (chosen || text === undefined) return chosen;
  throw usageError(`${flag} must be ${choices.join(" or ")}, but got "${text}".`);
}
