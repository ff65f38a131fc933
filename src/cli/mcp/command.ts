import { resolve } from "node:path";
import ms from "ms";
import { Scope, throwFailures } from "../../core/scope.js";
import { duration, size, sizeText } from "../../core/units.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { insistOnKeeper, selectBackend } from "../../process/select.js";
import { checkedGroups, DEFAULT_GROUPS, refuseUnusedOptions, TOOL_GROUPS } from "../../tools/groups.js";
import { openKit } from "../../tools/kit.js";
import { existingDirectory, MIN_OUTPUT_BYTES, realFolders } from "../../tools/options.js";
import { oneLine } from "../../tools/phrases.js";
import * as defaults from "../../tools/session.js";
import { localShell } from "../../tools/shells.js";
import { MAX_OUTPUT_BYTES } from "../../tools/size.js";
import { EXIT } from "../exit-codes.js";
import { choice, LEASE_FLAGS, leaseOptionsOf, type ParsedFlags, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { say } from "../io/print.js";
import { environmentOf, RUN_FLAGS } from "../run/flags.js";
import { SANDBOX_FLAGS, sandboxOptionsOf, throwWithFlagNames } from "../sandbox-flags.js";
import { subcommand } from "../subcommand.js";
import { AGENT_FLAGS, agentOptionsOf } from "./agent-flags.js";
import { withWatchers } from "./watchers.js";

/** A client need not read our stderr, and a write to a full pipe would block. */
const MAX_ERRORS_SHOWN = 20;

const FLAGS = {
  tools: {
    value: "LIST",
    multiple: true,
    help: `serve only these of: ${TOOL_GROUPS.join(",")} (default: ${DEFAULT_GROUPS.join(",")})`,
  },
  cwd: { value: "DIR", help: "start the shell, and SQL's relative paths, in this directory" },
  wait: {
    value: "TIME",
    help: `return a command or query as a job after this long (default: ${ms(defaults.DEFAULT_WAIT_MS)})`,
  },
  timeout: {
    value: "TIME",
    help: `stop a command or query after this long, or "none" (default: ${ms(defaults.DEFAULT_TIMEOUT_MS)})`,
  },
  "max-output": {
    value: "SIZE",
    help: `the size of an answer, unless a call asks for another (default: ${sizeText(defaults.DEFAULT_MAX_OUTPUT_BYTES)})`,
  },
  state: { value: "full|exported", help: "keep all of bash's state, or only exports (default: full)" },
  profile: { help: "start from your profile and ~/.bashrc" },
  "redact-env": RUN_FLAGS["redact-env"],
  host: { help: "run commands in the shared host" },
  shell: { value: "NAME", help: "share the host's shell of this name" },
  "require-keeper": { help: "refuse to start without the keeper back end" },
  checkpoint: { help: "say what each command changed, and serve the tool undo" },
  "checkpoint-optional": { help: "the same, but run a command even if its checkpoint fails" },
  ...SANDBOX_FLAGS,
  db: { value: "NAME[=URL]", multiple: true, help: "serve a database; a URL alone is named main" },
  "sql-folder": { value: "DIR", multiple: true, help: "let SQL use files here, as well as under --cwd" },
  write: { value: "NAME", multiple: true, help: "allow writes to this --db" },
  guard: { value: "URL|NAME", help: "cancel the queries that commands leave running in this PostgreSQL database" },
  ...LEASE_FLAGS,
  ...AGENT_FLAGS,
} as const;

const GROUP_FLAGS = {
  shell: [
    ...["state", "profile", "host", "shell", "checkpoint", "checkpoint-optional", "guard"],
    ...Object.keys(SANDBOX_FLAGS),
  ],
  sql: ["db", "write", "sql-folder"],
  agents: [...Object.keys(AGENT_FLAGS), ...Object.keys(SANDBOX_FLAGS)],
};

export const mcp = subcommand({
  name: "mcp",
  intro: `Usage: hawser mcp [FLAGS]

Serves a shell to an MCP client over stdin and stdout, as the tools shell,
job_read, job_write, job_stop and job_list. The tools sql and sql_materialize
query each --db, and a temporary DuckDB database named scratch. sql_schema lists
their tables, and sql_export saves a result to a file.

With --tools sql there is no shell, and SQL uses files only under --cwd and
each --sql-folder. With --tools agents, the model can start coding agents in
worktrees, and land their work. They stop when the server ends.`,
  flags: FLAGS,

  async run(parsed, interrupts) {
    // The title hides the URLs from the process list, where any command could read their passwords.
    hideArgumentsBehind("hawser mcp");
    const settings = settingsOf(parsed);
    refuseUnusedOptions(settings, GROUP_FLAGS, parsed.values);
    const scope = new Scope();
    const served = start(parsed, settings, scope, interrupts).then(
      async () => throwFailures(await scope.release()),
      async (error: unknown) => throwFailures([error, ...(await scope.release())]),
    );
    // A second signal exits at once, and the keepers then clean up as they do after a kill.
    await Promise.race([served, interrupts.second]);
    return EXIT.ok;
  },
});

/** Checks all that the flags ask for, and then serves the client. `scope` gets what must be closed afterwards. */
async function start(
  { values }: ParsedFlags<typeof FLAGS>,
  settings: defaults.ToolSettings,
  scope: Scope,
  interrupts: Interrupts,
): Promise<void> {
  const { db = [], write = [], guard, host, shell: name } = values;
  const isHosted = host || name !== undefined;
  const hosted = isHosted ? await import("./hosted-shells.js") : undefined;
  if (values.state === undefined && !values.profile && (await hosted?.isHostTooOld())) settings.state = "exported";
  const options = {
    cwd: settings.cwd,
    state: settings.state,
    profile: values.profile,
    checkpoint: settings.checkpoint,
    requireKeeper: values["require-keeper"],
    ...sandboxOptionsOf(values, values.config),
  };
  if (settings.groups.includes("agents"))
    settings.agents = { options: await agentOptionsOf(values), sandbox: options.sandbox, limits: options.limits };
  if (options.requireKeeper && !isHosted) insistOnKeeper(await selectBackend());
  const shells = hosted ? await hosted.hostedShells(options, name) : withWatchers(localShell(options));
  const needsSql = db.length > 0 || write.length > 0 || guard !== undefined;
  const openDatabases = async () =>
    needsSql ? (await import("./databases.js")).checkDatabases(db, write, settings) : [];
  const isConfined = Boolean(options.sandbox || options.limits);
  const kit = await openKit(
    { settings, shells, isConfined, openDatabases: settings.groups.includes("sql") ? openDatabases : undefined },
    scope,
  ).catch(throwWithFlagNames);
  if (process.stdin.isTTY) say("waiting for an MCP client on stdin. See: hawser mcp --help");

  const { serve } = await import("../../mcp/serve.js");
  let errors = 0;
  await serve(kit, isHosted, interrupts.first, ({ message }) => {
    if (++errors <= MAX_ERRORS_SHOWN) say(oneLine(message));
  });
}

function settingsOf({ values, operands }: ParsedFlags<typeof FLAGS>): defaults.ToolSettings {
  const [extra] = operands;
  if (extra !== undefined) {
    const shown = /[:@]/.test(extra) ? "that may be a URL. Write: --db NAME=URL" : `"${extra}". See: hawser mcp --help`;
    throw usageError(`Unexpected argument ${shown}`);
  }
  const waitMs = duration("--wait", values.wait, 0) ?? defaults.DEFAULT_WAIT_MS;
  if (waitMs > defaults.MAX_WAIT_MS) {
    throw usageError(`--wait can be at most ${ms(defaults.MAX_WAIT_MS)}, because clients give up on a call at 60s.`);
  }
  const maxOutputBytes = size("--max-output", values["max-output"], MAX_OUTPUT_BYTES);
  if (maxOutputBytes !== undefined && maxOutputBytes < MIN_OUTPUT_BYTES) {
    throw usageError(`--max-output must be at least ${sizeText(MIN_OUTPUT_BYTES)}.`);
  }
  // The directory is checked at the start, when the client shows an error to the person who wrote the flag.
  const cwd = resolve(existingDirectory(values.cwd ?? "."));
  return {
    setBy: "flag",
    cwd,
    groups: values.tools
      ? checkedGroups(
          "--tools",
          values.tools.flatMap((list) => list.trim().split(/\s*,\s*/)),
        )
      : DEFAULT_GROUPS,
    sqlFolders: realFolders("--sql-folder", [cwd, ...(values["sql-folder"] ?? [])]),
    state: choice("--state", values.state, ["full", "exported"]) ?? defaults.DEFAULT_STATE,
    checkpoint: values["checkpoint-optional"] ? "optional" : values.checkpoint,
    redact: environmentOf(values).redact,
    waitMs,
    timeoutMs: duration("--timeout", values.timeout, 1) ?? defaults.DEFAULT_TIMEOUT_MS,
    maxOutputBytes: maxOutputBytes ?? defaults.DEFAULT_MAX_OUTPUT_BYTES,
    leaseOptions: { guard: values.guard, ...leaseOptionsOf(values) },
  };
}
