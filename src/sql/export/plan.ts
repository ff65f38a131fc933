import type { QueryCall } from "../call.js";
import type { CopyLimits } from "../materialize/limits.js";
import type { Queryable } from "../materialize/types.js";
import type { Position } from "../position.js";
import type { Draft } from "./draft.js";
import type { ExportFormat, ExportOptions, ExportProgress } from "./types.js";

/** All that the writer of a format works with. */
export interface ExportPlan extends Pick<ExportOptions, "sql" | "params"> {
  source: Queryable;
  /** Where the statement `sql` begins in the caller's text. */
  origin: Position | undefined;
  cwd: string;
  format: ExportFormat;
  exact: boolean;
  draft: Draft;
  /** Counts the rows, too. */
  limits: CopyLimits;
  call: QueryCall;
  report(state: ExportProgress["state"], jobId?: string): void;
}
