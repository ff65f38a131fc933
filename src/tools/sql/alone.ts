// What changes in the SQL tools when they are served without a shell.
import { jobListTool } from "../jobs/job-list.js";
import { jobReadTool } from "../jobs/job-read.js";
import { jobStopTool } from "../jobs/job-stop.js";
import { waitMs } from "../parameters.js";
import type { ToolDefinition } from "../tool.js";
import type { GuardedCall, SqlGuard } from "./admission.js";
import type { Databases } from "./databases.js";
import { refuseProtectedWrites } from "./denials.js";
import { refuseServerFiles } from "./server-files.js";

/** These tools write only to the scratch database, unless the operator has made another database writable. */
const MAY_ONLY_READ = ["sql", "sql_materialize"];

/** The parameters of job_read that do not concern a process. */
const QUERY_PARAMETERS = {
  jobId: true,
  otherJobIds: true,
  all: true,
  untilExit: true,
  waitMs: true,
  maxOutputBytes: true,
} as const;

/** Returns the SQL tools, and then the tools for their jobs. */
export function withoutShell(tools: ToolDefinition[], databases: Databases): ToolDefinition[] {
  const readInput = jobReadTool.inputSchema
    .pick(QUERY_PARAMETERS)
    .extend({ waitMs: waitMs.describe("The longest wait.") });
  return [
    ...tools.map((tool) => guarded(tool, databases)),
    {
      ...jobReadTool,
      description: "Wait for a query job, and return its result or its state.",
      inputSchema: readInput,
    },
    { ...jobStopTool, description: "Cancel a query job." },
    { ...jobListTool, description: "List the query jobs." },
  ];
}

function guarded(tool: ToolDefinition, databases: Databases): ToolDefinition {
  const onlyReads = MAY_ONLY_READ.includes(tool.name) && !databases.configured.some(({ settings }) => settings.write);
  return {
    ...tool,
    annotations: { ...tool.annotations, ...(onlyReads && { readOnlyHint: true }) },
    execute(input, call) {
      const guard: SqlGuard = (engine, sql) =>
        engine === "duckdb" ? refuseProtectedWrites(sql, call.session) : refuseServerFiles(engine, sql);
      const guardedCall: GuardedCall = { ...call, guard };
      return tool.execute(input, guardedCall);
    },
  };
}
