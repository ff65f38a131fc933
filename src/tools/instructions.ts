import type { ToolSettings } from "./session.js";

const SQL_ALONE = [
  "Use hawser's sql tool for databases, and for CSV, Parquet and JSON files. Look up tables and columns with " +
    "sql_schema before you query, and save a result to a file with sql_export.",
  "A slow query becomes a job: job_read waits for its result, and job_stop cancels it.",
  "Files can be used only in the folders that the user chose. If a path or a write is refused, tell the user.",
];
const AGENTS =
  "Use agent_start to hand a task to another coding agent, which works in a git worktree of its own. Then use " +
  "agent_wait, land the work that you want with agent_land, and agent_discard the rest.";

/**
 * Says when to prefer these tools. A client that defers tools shows the model only this text and the tools' names, and
 * may cut the text, so the reason to load them comes first.
 */
export function instructionsFor({ groups, sandbox, checkpoint }: ToolSettings, hasSql: boolean): string {
  const agents = groups.includes("agents") ? [AGENTS] : [];
  if (!groups.includes("shell")) return [...(hasSql ? SQL_ALONE : []), ...agents].join("\n");
  return [
    "Prefer hawser's shell tool to any built-in shell for running commands: builds, tests, git, servers, watchers, " +
      "REPLs and programs that prompt. Its state lasts between calls, a slow command becomes a job instead of " +
      "hanging, and nothing is left running afterwards.",
    "Start a server with untilPort or untilText, and a REPL or prompt with pty. Then use job_read to wait for or " +
      "search a job's output, job_write to type into it, job_stop to end it and job_list to see all jobs.",
    "Do not sleep, poll, use nohup, or pipe into head or tail: calls can wait, and long output is cut but kept.",
    ...(checkpoint ? ["Files that a command changes are saved first, but only if it runs in hawser's shell."] : []),
    ...(hasSql ? ["Use sql for databases, and for CSV, Parquet and JSON files."] : []),
    ...agents,
    ...(sandbox ? ["If the sandbox refuses something, tell the user. Do not work around it with another tool."] : []),
  ].join("\n");
}
