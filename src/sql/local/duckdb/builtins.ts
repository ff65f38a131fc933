// Classifies DuckDB's built-in functions, settings and pragmas, because its catalog does not say what they do.
import { wordSet } from "../../lex.js";
import {
  type Classification,
  changesDatabase,
  changesTables,
  DEFINITIONS,
  hiddenState,
  OBJECTS,
  READ,
  stateful,
  writesFiles,
} from "./classification.js";

const READING_TABLE_FUNCTIONS = wordSet(`range generate_series unnest repeat repeat_row glob summary json_each json_tree
  read_csv read_csv_auto sniff_csv read_single_csv_file read_text read_blob read_duckdb read_parquet
  read_single_parquet_file read_json read_json_auto read_json_objects read_json_objects_auto read_single_json_file
  read_ndjson read_ndjson_auto read_ndjson_objects parquet_scan parquet_schema parquet_metadata parquet_file_metadata
  parquet_full_metadata parquet_kv_metadata parquet_bloom_probe pragma_show pragma_platform pragma_version
  pragma_user_agent pragma_storage_info pragma_table_info pragma_metadata_info pragma_collations pragma_database_size
  icu_calendar_names pg_timezone_names which_secret sql_auto_complete sql_tokenize check_peg_parser test_all_types
  test_vector_types histogram histogram_values read_xlsx read_avro sqlite_scan delta_scan iceberg_scan st_read`);

/** The last two alternatives belong to extensions that DuckDB loads as soon as one of their functions is named. */
const WRITING_FUNCTIONS =
  /^((en|dis)able_logging|enable_profiling|truncate_duckdb_logs|write_log|(json_execute_serialized_sql)|arrow_scan(_dumb)?|seq_scan|(create|destroy|(de)?register)_external_resource(_type)?|(db|dsd)gen|(ducklake|(postgres|mysql|sqlite|odbc)_(execute|query|attach))\w*|start_ui\w*)$/;

/** These functions take a table's name as a value, so they may read any view. */
export const TAKES_TABLE_NAME = /^(query_table|histogram|histogram_values)$/;

const READING_PRAGMAS = wordSet(`show show_tables show_tables_expanded show_databases database_list database_size
  table_info storage_info metadata_info collations functions version platform user_agent extension_versions`);
const SWITCHES = /^(?:en|dis)able_(profil(?:e|ing)|(?:print_)?progress_bar|optimizer|object_cache)$/;

/** Settings that name a place to write, lift a restriction, or change the parser or how the file is written. */
export const GUARDED_SETTINGS =
  /director(?!y_size)|_paths?$|^profil\w+_output$|(^|_)log(ging)?(_|$)|extension|secret|dialect|^allow|^lock_|^debug_|^force_|checkpoint|access|fsync|invalidation$|storage_compat|_filesystems/;
const OWN_SETTINGS = /^(schema|search_path|.*profil.*|.*progress_bar.*|.*streaming_buffer_size)$/;
/** A RESET of these settings restores DuckDB's default, and not the value that the helper began with. */
const PRESET = /memory|^temp_directory$|^autoinstall_known/;

/** Returns `undefined` for a function that is not known to do more than read. */
export function classifyFunction(name: string): Classification | undefined {
  const subject = `${name}()`;
  if (name === "nextval" || name === "setval") return changesTables(subject);
  if (name === "checkpoint" || name === "force_checkpoint") return changesDatabase(subject);
  if (name === "setseed") return stateful(hiddenState("own", "a random seed"));
  if (name === "disable_profiling") return stateful();
  return WRITING_FUNCTIONS.test(name) ? unknownFunction(name) : undefined;
}

export function unknownFunction(name: string): Classification {
  return writesFiles(`${name}()`, OBJECTS, hiddenState("shared", "settings", `${name}()`));
}

export function isReadingTableFunction(name: string): boolean {
  return READING_TABLE_FUNCTIONS.has(name) || name.startsWith("duckdb_");
}

/** Functions that DuckDB flags as having side effects, but that leave no state behind. */
export const HARMLESS_VOLATILES = wordSet(`random uuid uuidv4 uuidv7 gen_random_uuid error sleep_ms stats vector_type
  currval current_query current_query_id current_connection_id current_transaction_id`);

export function classifySetting(name: string, scope: string | undefined, reset: boolean): Classification {
  const own = scope === "session" || scope === "local" || OWN_SETTINGS.test(name);
  const followUp = hiddenState(own ? "own" : "shared", "settings", name, reset && !PRESET.test(name));
  const guarded = GUARDED_SETTINGS.test(name) && !name.endsWith("search_path");
  return guarded ? { ...writesFiles(`The setting ${name}`, followUp), effect: "state" } : stateful(followUp);
}

/** Classifies a PRAGMA that has no equals sign. */
export function classifyPragma(name: string): Classification {
  const subject = `PRAGMA ${name}`;
  if (READING_PRAGMAS.has(name)) return READ;
  if (SWITCHES.test(name)) return classifySetting(name, undefined, false);
  if (name === "force_checkpoint") return changesDatabase(subject);
  if (name === "import_database" || name === "copy_database") return writesFiles(subject, OBJECTS, DEFINITIONS);
  return writesFiles(subject, OBJECTS, hiddenState("shared", "settings", name));
}
