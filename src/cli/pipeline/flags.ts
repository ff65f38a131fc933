import type { Where } from "../../pipelines/types.js";
import { type Flag, parseFlags, usageError } from "../flags.js";

export const WHERE_FLAGS = {
  temporal: { value: "ADDRESS", help: "use the Temporal server at HOST:PORT" },
  namespace: { value: "NAME", help: "its namespace (default)" },
  "task-queue": { value: "NAME", help: "its task queue (hawser)" },
  json: { help: "print it as JSON" },
} as const;

/** `usage` is the action with its operands, of which those in brackets are optional. */
export function parseAction<Flags extends Record<string, Flag>>(usage: string, args: string[], flags: Flags) {
  const parsed = parseFlags("pipeline", args, { ...WHERE_FLAGS, ...flags });
  const { operands } = parsed;
  const names = usage.split(" ").slice(1);
  const tooMany = operands.length > names.length && !usage.endsWith("…]");
  if (tooMany || operands.length < names.filter((name) => !name.startsWith("[")).length) {
    throw usageError(`Write: hawser pipeline ${usage}`);
  }
  const { temporal: address, namespace, "task-queue": taskQueue } = parsed.values as Record<string, string | undefined>;
  if (address === undefined && (namespace ?? taskQueue) !== undefined) {
    throw usageError("--namespace and --task-queue go with --temporal.");
  }
  const where: Where = address === undefined ? {} : { temporal: { address, namespace, taskQueue } };
  return { values: parsed.values, operands: operands as [string, ...string[]], where };
}
