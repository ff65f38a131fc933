// What a database does with its catalog. The code for that is loaded at its first use.
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { checkNames, invalid, oneOf, systemText, wholeNumber } from "../../core/validate.js";
import { WAIT_OPTIONS } from "../call.js";
import type { Check, DescribeOptions, Statement, TablesOptions } from "../types.js";
import type { CatalogSession } from "./catalog.js";
import type { TableDescription, TableList } from "./types.js";
import { unknownNameOf } from "./unknown-name.js";

export const DEFAULT_MAX_TABLES = 300;
const MAX_CHECKS_EXPLAINED = 3;
const MAX_TEXT_LENGTH = 4096;
/** A hint reads the text again, which would delay the error of a longer one. */
const MAX_HINTED_LENGTH = 1024 * 1024;
/** The longest time by which the search for a hint delays an error. */
const HINT_TIMEOUT_MS = 2000;
const DESCRIBE_OPTIONS = [...WAIT_OPTIONS, "cwd"];
const CLIENT_COMMAND = /^\s*(\\[a-z?]|\.[a-z]+\b)/i;
const CLIENT_ADVICE =
  "That is a command of psql or sqlite3, and not SQL. To list or describe tables: sql_schema, hawser sql --tables or --describe NAME, or db.tables() or db.describe(name).";

/** `isHint` means that the caller did not ask for the reads, so they must not take a report that is meant for it. */
export type WithCatalog = <T>(
  options: DescribeOptions,
  isHint: boolean,
  work: (session: CatalogSession) => Promise<T>,
) => Promise<T>;

export class SchemaExplorer {
  readonly #engine: string;
  readonly #withCatalog: WithCatalog;

  constructor(engine: string, withCatalog: WithCatalog) {
    this.#engine = engine;
    this.#withCatalog = withCatalog;
  }

  async tables(options: TablesOptions): Promise<TableList> {
    checkNames("option", options, [...DESCRIBE_OPTIONS, "search", "maxTables", "files"]);
    const { search, maxTables = DEFAULT_MAX_TABLES } = options;
    const request = {
      search: search === undefined ? undefined : boundedText("search", search),
      maxTables: maxTables === Infinity ? maxTables : wholeNumber("maxTables", maxTables, 0, Number.MAX_SAFE_INTEGER),
      files: oneOf("files", options.files, [false, true]),
    };
    const { listTables } = await import("./tables.js");
    return this.#withCatalog(options, false, (session) => listTables(session, request));
  }

  async describe(name: string, options: DescribeOptions): Promise<TableDescription> {
    checkNames("option", options, DESCRIBE_OPTIONS);
    if (boundedText("The table's name", name) === "")
      throw new HawserError("INVALID_OPTION", "The table's name is empty.");
    const { describeTable } = await import("./describe.js");
    return this.#withCatalog(options, false, (session) => describeTable(session, name));
  }

  /** Adds the same hints to the first statements that a check found to fail. */
  async explainChecks(checks: Check[], options: DescribeOptions): Promise<Check[]> {
    for (const check of checks.filter(({ status }) => status === "failed").slice(0, MAX_CHECKS_EXPLAINED)) {
      if (check.status === "ok") continue;
      const error = new HawserError("QUERY_FAILED", check.message, { serverCode: check.serverCode });
      await settled(this.rethrow(error, check, options));
      check.message = error.message;
    }
    return checks;
  }

  /** Adds the nearest real names to the error of a query, and throws that same error, whatever the lookup does. */
  async rethrow(error: unknown, query: string | Statement, { signal, cwd }: DescribeOptions): Promise<never> {
    if (!(error instanceof HawserError) || (error.code !== "QUERY_FAILED" && error.code !== "READ_ONLY")) throw error;
    const sql = typeof query === "string" ? query : query.text;
    if (CLIENT_COMMAND.test(sql)) error.message += `\n${CLIENT_ADVICE}`;
    const unknown = unknownNameOf(this.#engine, error);
    if (!unknown || sql.length > MAX_HINTED_LENGTH) throw error;
    try {
      const { findHint } = await import("./hints.js");
      const limits = { signal, cwd, timeoutMs: HINT_TIMEOUT_MS };
      const hint = await this.#withCatalog(limits, true, (session) => findHint(session, unknown, error, sql));
      if (hint) error.message += `\n${hint.text}`;
      if (hint?.suggestions[0]) error.suggestions = hint.suggestions;
    } catch (failure) {
      debug("could not look up the nearest names", { error: failure });
    }
    throw error;
  }
}

function boundedText(name: string, value: unknown): string {
  const text = systemText(name, value);
  if (text.length > MAX_TEXT_LENGTH) throw invalid(name, `at most ${MAX_TEXT_LENGTH} characters long`, text.length);
  return text;
}
