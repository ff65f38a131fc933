// Puts a shell, the databases and the tools together. `createTools` and `hawser mcp` both start here.
import type { Scope } from "../core/scope.js";
import { realPath } from "../sandbox/paths.js";
import { instructionsFor } from "./instructions.js";
import { jobListTool } from "./jobs/job-list.js";
import { jobReadTool } from "./jobs/job-read.js";
import { jobStopTool } from "./jobs/job-stop.js";
import { jobWriteTool } from "./jobs/job-write.js";
import { shellTool } from "./jobs/shell.js";
import { type ShellProvider, ToolSession, type ToolSettings } from "./session.js";
import { sandboxForSql, trialCommand } from "./shells.js";
import { withoutShell } from "./sql/alone.js";
import { Databases, type ServedDatabase } from "./sql/databases.js";
import { sqlExportTool } from "./sql/export.js";
import { sandboxForFolders } from "./sql/folders.js";
import { sqlMaterializeTool } from "./sql/materialize.js";
import { sqlSchemaTool } from "./sql/schema.js";
import { sqlTool } from "./sql/sql.js";
import type { ToolDefinition } from "./tool.js";

export interface KitParts {
  settings: ToolSettings;
  shells: ShellProvider;
  /** Whether the shell has a sandbox or limits, which are then tried before any tool is offered. */
  isConfined: boolean;
  /** Opens the named databases, once `settings` has the sandbox. Without it, the kit has no SQL tools. */
  openDatabases: (() => Promise<ServedDatabase[]>) | undefined;
}

export interface OpenKit {
  session: ToolSession;
  definitions: ToolDefinition[];
  instructions: string;
}

/** `scope` gets all that must be closed afterwards, including `shells`, even if this function fails. */
export async function openKit(
  { settings, shells, isConfined, openDatabases }: KitParts,
  scope: Scope,
): Promise<OpenKit> {
  let session: ToolSession | undefined;
  let databases: Databases | undefined;
  // The databases close after the shell, so that one that is slow to confirm a cancel does not keep commands running.
  scope.defer(async () => settings.sandbox?.[Symbol.asyncDispose]());
  scope.defer(async () => databases?.[Symbol.asyncDispose]());
  scope.defer(async () => session?.queries[Symbol.asyncDispose]());
  scope.defer(async () => shells[Symbol.asyncDispose]());
  const mayHideSandbox = shells.isHosted || settings.hasUnknownBounds;
  const hasAgents = settings.groups.includes("agents");
  const trial =
    isConfined || ((settings.checkpoint || hasAgents) && mayHideSandbox)
      ? await trialCommand(shells.current())
      : undefined;
  const hasShell = settings.groups.includes("shell");
  // A helper in the kernel's sandbox cannot see a link that leads to its directory.
  if (!hasShell) settings.cwd = realPath(settings.cwd);
  if (hasShell || openDatabases)
    settings.sandbox = await (hasShell ? sandboxForSql(shells) : sandboxForFolders(settings));
  databases = openDatabases && new Databases(await openDatabases(), settings.sandbox);
  // This connects to the host, which then keeps the jobs of a named shell.
  shells.current();
  session = new ToolSession(shells, settings);
  let definitions: ToolDefinition[] = hasShell
    ? [shellTool(settings), jobReadTool, jobWriteTool, jobStopTool, jobListTool]
    : [];
  // An undo must keep to the shell's sandbox, so it is not offered if the kit does not have that sandbox's rules.
  if (settings.checkpoint && (settings.sandbox || !trial?.denials))
    definitions.push((await import("./checkpoints/undo.js")).undoTool(settings));
  if (databases)
    definitions.push(
      sqlTool(databases),
      sqlSchemaTool(databases),
      sqlMaterializeTool(databases),
      sqlExportTool(databases),
    );
  if (!hasShell && databases) definitions = withoutShell(definitions, databases);
  if (hasAgents) {
    const { openAgentTools } = await import("./agents/open.js");
    definitions.push(...(await openAgentTools(settings, trial?.denials !== undefined, scope)));
  }
  return { session, definitions, instructions: instructionsFor(settings, databases !== undefined) };
}
