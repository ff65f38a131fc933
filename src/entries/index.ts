// Other entry points use these modules. Importing them here keeps the build from making a separate file of each.
import "../core/cancelled.js";
import "../core/lines.js";
import "../exec/describe.js";
import "../sandbox/explain.js";

export type { UndoOptions, UndoResult } from "../checkpoints/types.js";
export { run, start } from "../commands/run.js";
export { undo } from "../commands/undo.js";
export type { CancelFailure, CancelledLease } from "../core/cancelled.js";
export type { Traced } from "../core/diagnostics.js";
export { type ErrorCode, HawserError, type HawserErrorOf, type Warning } from "../core/errors.js";
export { configure, type Settings } from "../core/settings.js";
export type {
  Found,
  InputWait,
  Job,
  JobStatus,
  LinesOptions,
  Page,
  ReadOptions,
  Screen,
  SearchOptions,
  Until,
  Waited,
  WaitOptions,
} from "../exec/job-types.js";
export type {
  Change,
  Command,
  CommandError,
  Env,
  Leftover,
  Limits,
  Outcome,
  Result,
  RunOptions,
  ScriptLease,
  TerminalSize,
} from "../exec/types.js";
export type { Capture, Encoding, Stream } from "../output/types.js";
export type { Containment } from "../process/capabilities.js";
export type {
  Denial,
  FilesystemOptions,
  NetworkOptions,
  SandboxOption,
  SandboxOptions,
  Wrap,
} from "../sandbox/types.js";
export { createShell } from "../shell/shell.js";
export type { Shell, ShellOptions } from "../shell/types.js";
