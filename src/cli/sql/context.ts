import type { LazyDatabase } from "../../sql/open.js";
import type { WaitOptions } from "../../sql/types.js";
import type { SqlRequest } from "./flags.js";
import type { Printer } from "./printer.js";

/** The open database, the printer and the flags that each task of `hawser sql` works with. */
export interface SqlCommandContext extends Pick<SqlRequest, "params" | "limits" | "into" | "output" | "open"> {
  database: LazyDatabase;
  printer: Printer;
  /** These options have a timeout only if the user gave one. */
  wait: WaitOptions;
}
