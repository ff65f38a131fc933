import { homedir } from "node:os";
import * as z from "zod";
import { HawserError, messageOf } from "../core/errors.js";
import { regExpFrom } from "../core/validate.js";
import type { Until } from "../exec/job-types.js";

/** This is long enough to show the error of a server or a query that fails as it starts. */
export const BACKGROUND_WAIT_MS = 1000;

export const waitMs = z.number().min(0).optional();

export const untilParameters = {
  untilText: z.string().min(1).optional().describe("Wait for this text."),
  untilPort: z.int().min(1).max(65535).optional().describe("Wait for the job to open this local port."),
  regex: z.boolean().optional().describe("Patterns are JavaScript regular expressions."),
};

type UntilInput = z.infer<z.ZodObject<typeof untilParameters>> & { untilExit?: boolean | undefined };

/** Every wait also ends when the job exits, so `untilExit` may be combined with either of the other conditions. */
export function untilOf({ untilText, untilPort, untilExit, regex }: UntilInput): Until | undefined {
  const text = untilText === undefined ? undefined : patternOf("untilText", untilText, regex);
  if (text !== undefined && untilPort !== undefined) throw invalidInput("Give untilText or untilPort, not both.");
  if (text !== undefined) return { text };
  if (untilPort !== undefined) return { port: untilPort };
  return untilExit ? { exit: true } : undefined;
}

export function patternOf(name: string, text: string, regex: boolean | undefined): string | RegExp {
  if (!regex) return text;
  try {
    return regExpFrom(text, "m");
  } catch (error) {
    throw invalidInput(`${name}: ${messageOf(error)}. To match literal text, leave out regex.`);
  }
}

/** Models write `~` as a shell would take it, and an empty string for "no preference". */
export function directoryOf(cwd: string | undefined): string | undefined {
  return cwd ? cwd.replace(/^~(?=\/|$)/, homedir) : undefined;
}

export function invalidInput(message: string): HawserError {
  return new HawserError("INVALID_OPTION", message);
}
