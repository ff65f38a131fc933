import ms from "ms";
import { duration, size, sizeText } from "../../core/units.js";
import * as defaults from "../../exec/plan.js";
import { DEFAULT_DRAIN_MS } from "../../exec/tree-request.js";
import type { Command, RunOptions } from "../../exec/types.js";
import { DEFAULT_GRACE_MS } from "../../process/backend.js";
import { choice, LEASE_FLAGS, leaseOptionsOf, type ParsedFlags, refuseEmpty, usageError } from "../flags.js";
import { SANDBOX_FLAGS, sandboxOptionsOf } from "../sandbox-flags.js";

export const RUN_FLAGS = {
  timeout: { value: "TIME", help: "stop the command after this long" },
  "idle-timeout": { value: "TIME", help: "stop the command after this long with no output" },
  grace: { value: "TIME", help: `wait this long between SIGTERM and SIGKILL (default: ${ms(DEFAULT_GRACE_MS)})` },
  drain: {
    value: "TIME",
    help: `wait this long for output that a leftover holds open (default: ${ms(DEFAULT_DRAIN_MS)})`,
  },
  leftovers: { value: "stop|keep", help: "stop or keep the processes that outlast the command (default: stop)" },
  cwd: { value: "DIR", help: "run in this directory" },
  env: { value: "NAME=VALUE", multiple: true, help: "set a variable" },
  "redact-env": { value: "NAME", multiple: true, help: "hide this variable's value in the output" },
  stderr: { value: "merge|separate", help: "merge stderr into stdout (default: separate, but merge with --json)" },
  pty: { help: "give the command a terminal" },
  "require-keeper": { help: "refuse to run without the keeper back end" },
  checkpoint: { help: "record the project's files first, so that hawser undo can put them back" },
  "checkpoint-optional": { help: "like --checkpoint, but run with a warning if no checkpoint can be made" },
  ...SANDBOX_FLAGS,
  guard: { value: "URL|NAME", help: "cancel the queries that psql leaves running in this PostgreSQL database" },
  ...LEASE_FLAGS,
  detach: { help: "run the command in the host, and print its job id" },
  json: { help: "print the result as JSON instead of streaming" },
  "max-output": {
    value: "SIZE",
    help: `with --json, show this much output (default: ${sizeText(defaults.DEFAULT_MAX_OUTPUT_BYTES)})`,
  },
  "max-spill": {
    value: "SIZE",
    help: `with --json, save this much output to a file (default: ${sizeText(defaults.DEFAULT_MAX_SPILL_BYTES)})`,
  },
} as const;

export type RunArguments = ParsedFlags<typeof RUN_FLAGS>;

export function commandOf({ operands, rest }: RunArguments, usage: string): Command {
  const [script, extra] = operands.slice(0, operands.length - (rest?.length ?? 0));
  if (rest?.length && script === undefined) return rest;
  if (rest === undefined && script !== undefined && extra === undefined) return script;
  const problem =
    script === undefined ? "There is no command to run" : "The command must be one quoted script, or follow --";
  throw usageError(`${problem}. ${howToWrite(usage)}`);
}

export function howToWrite(usage: string): string {
  return `Write: ${usage} 'SCRIPT', or: ${usage} -- PROGRAM ARG…`;
}

export function optionsOf({ values }: RunArguments): RunOptions {
  for (const flag of ["max-output", "max-spill"] as const) {
    if (values[flag] !== undefined && !values.json && !values.detach)
      throw usageError(`--${flag} needs --json. Streamed output is never cut.`);
  }
  refuseEmpty(values, "cwd", "guard", "config");
  const stderr = choice("--stderr", values.stderr, ["merge", "separate"]);
  if (values.pty && stderr === "separate")
    throw usageError("--pty has only one stream, so it cannot be used with --stderr separate. Remove one of them.");
  return {
    timeoutMs: duration("--timeout", values.timeout, 1),
    idleTimeoutMs: duration("--idle-timeout", values["idle-timeout"], 1),
    graceMs: duration("--grace", values.grace, 0),
    drainMs: duration("--drain", values.drain, 0),
    leftovers: choice("--leftovers", values.leftovers, ["stop", "keep"]),
    stderr,
    maxOutputBytes: size("--max-output", values["max-output"], defaults.OUTPUT_LIMIT_BYTES),
    maxSpillBytes: size("--max-spill", values["max-spill"]),
    cwd: values.cwd,
    requireKeeper: values["require-keeper"],
    guard: values.guard,
    checkpoint: values["checkpoint-optional"] ? "optional" : values.checkpoint,
    ...sandboxOptionsOf(values, values.config),
    ...leaseOptionsOf(values),
    ...environmentOf(values),
  };
}

export function environmentOf(values: { env?: string[]; "redact-env"?: string[] }): Pick<RunOptions, "env" | "redact"> {
  const env = Object.fromEntries((values.env ?? []).map(assignment));
  return {
    env,
    redact: values["redact-env"]?.map((name) => {
      const secret = env[name] ?? process.env[name];
      if (secret === undefined)
        throw usageError(
          "--redact-env takes the name of a variable, but no variable has that name. Set it, or remove the flag.",
        );
      return secret;
    }),
  };
}

function assignment(text: string): [string, string] {
  const equals = text.indexOf("=");
  if (equals < 1) throw usageError(`--env needs NAME=VALUE, but got "${text}".`);
  return [text.slice(0, equals), text.slice(equals + 1)];
}
