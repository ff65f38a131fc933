// The entry of the bundle of `hawser sql` for DuckDB and SQLite, which cli/run/load-bundle.ts loads.

import type { UnsavedBytecode } from "../cli/run/load-bundle.js";
import { startBundle } from "../cli/run/start-bundle.js";
import { sql } from "../cli/sql/command.js";
import { hideArgumentsBehind } from "../platform/title.js";

export function start(args: string[], unsaved?: UnsavedBytecode): void {
  hideArgumentsBehind("hawser sql");
  startBundle(sql, args, unsaved);
}
