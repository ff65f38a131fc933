import type { Effect } from "../protocol.js";

export interface Pragma {
  /** In lower case. */
  name: string;
  value: string | null;
  schema: string | null;
}

const names = (text: string) => new Set(text.trim().split(/\s+/));

/** Their value says what to look at. */
const INQUIRIES = names(`table_info table_xinfo table_list index_info index_xinfo index_list foreign_key_list
  foreign_key_check integrity_check quick_check`);
/** They write with no value too. */
const CHORES = names("optimize wal_checkpoint incremental_vacuum");
/** Their value is kept in the database. */
const STORED = names("user_version application_id schema_version");
/** Settings of the connection that touch no file, and lock nobody out. */
const HARMLESS = names(`analysis_limit automatic_index busy_timeout cache_size cache_spill case_sensitive_like
  cell_size_check checkpoint_fullfsync count_changes defer_foreign_keys empty_result_callbacks foreign_keys
  full_column_names fullfsync hard_heap_limit ignore_check_constraints legacy_alter_table mmap_size read_uncommitted
  recursive_triggers reverse_unordered_selects short_column_names soft_heap_limit synchronous temp_store threads
  trusted_schema`);
const FOLDERS = names("temp_store_directory data_store_directory");

export function effectOfPragma({ name, value }: Pragma): Effect {
  if (CHORES.has(name)) return "write";
  if (value === null || INQUIRIES.has(name)) return "read";
  if (name === "query_only") return /^(1|on|true|yes)$/i.test(value) ? "state" : "write";
  return HARMLESS.has(name) ? "state" : "write";
}

/** Whether it sets something that ends with the connection. */
export function isSetting({ name, value }: Pragma): boolean {
  return value !== null && !INQUIRIES.has(name) && !CHORES.has(name) && !STORED.has(name);
}

export function movesFiles({ name, value }: Pragma): boolean {
  return value !== null && FOLDERS.has(name);
}
