import { createContext, Script } from "node:vm";
import { HawserError } from "../core/errors.js";

const LIMIT_MS = 2000;

let runner: { script: Script; context: { scan?: () => unknown } } | undefined;

/** A RegExp such as /(a+)+$/i would hold the event loop for good, and in the host that is everybody's. */
export function withinPatternLimit<T>(pattern: string | RegExp, scan: () => T): T {
  if (typeof pattern === "string") return scan();
  runner ??= { script: new Script("scan()"), context: createContext({}) };
  try {
    runner.context.scan = scan;
    return runner.script.runInContext(runner.context, { timeout: LIMIT_MS }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new HawserError(
      "INVALID_OPTION",
      `The pattern took over ${LIMIT_MS / 1000} s on one part of the output. Write one that backtracks less.`,
    );
  } finally {
    delete runner.context.scan;
  }
}
