import { describeLease } from "../../core/cancelled.js";
import type { PlainError, Warning } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { escapeControls } from "../../output/clean.js";
import { describeWarning, positionLines, TRANSACTION_STATES } from "../../sql/explain.js";
import type { Format } from "../../sql/format/format.js";
import { JsonFormat } from "../../sql/format/json.js";
import { ENOUGH_ROWS } from "../../sql/rows.js";
import type { Column, Progress, QueryResult, Value } from "../../sql/types.js";
import { DEFAULT_COLUMNS, say, write } from "../io/print.js";
import type { FormatName } from "./flags.js";
import { GatheredOutput } from "./gathered-output.js";
import { ProgressLine } from "./progress.js";

const TABLE_MAX_BYTES = 16 * 1024 * 1024;
/** These warnings are printed each time, with the statement's line. Any other warning is printed once in a run. */
const ABOUT_ONE_STATEMENT = /^(SERVER_|NOTICES_OMITTED|TRANSACTION_ENDED|RESULTS_DROPPED)/;

/** The `error` field of the JSON document. */
export interface SqlErrorJson extends PlainError {
  /** The line on which the failed statement begins. */
  line?: number | undefined;
  /** After an interrupt, the ids of all the jobs that this run submitted. */
  jobIds?: string[] | undefined;
}

/** Prints all the output of one `hawser sql`. Once the printer is closed, work that is still running prints nothing. */
export class Printer {
  /** The output format, which is a guess until the flags are parsed. */
  formatName: FormatName;
  /** The SQL that the positions in errors and warnings refer to. */
  sql = "";
  /** The line of the statement that a failure or warning is about. */
  line: number | undefined;
  /** Whether the output says that the transaction was rolled back, which the database's `close` would repeat. */
  reportsRollback = false;
  /** Whether the last statement that finished left a transaction open. */
  inTransaction = false;
  /** Whether --max-bytes bounds the rows, so that a table need not. */
  hasMaxBytes = false;
  /** Whether CSV leaves formulas as they are. */
  exact: boolean | undefined;
  readonly jobIds = new Set<string>();
  readonly #askedForJson: boolean;
  readonly #progress = new ProgressLine();
  readonly #warned = new Set<string>();
  readonly #heldMessages: string[] = [];
  #format: Format | undefined;
  #document: object | undefined;
  #gathered: GatheredOutput | undefined;
  #several = false;
  #closed = false;

  constructor(askedForJson: boolean, formatName: FormatName) {
    this.#askedForJson = askedForJson;
    this.formatName = formatName;
  }

  get jobId(): string | undefined {
    return this.#progress.progress?.jobId;
  }

  readonly onProgress = (progress: Progress): void => {
    this.#progress.progress = progress;
    if (progress.jobId !== undefined) this.jobIds.add(progress.jobId);
  };

  readonly onRows = (rows: Value[][], columns: Column[]) =>
    this.#format?.isFull ? ENOUGH_ROWS : this.#print(this.#format?.rows(rows, columns));

  /** `several` is true unless there is exactly one result. */
  async expectResults(several: boolean): Promise<void> {
    this.#several = several;
    this.#format = await loadFormat(this.formatName, this.#several, this);
  }

  begin(line: number): void {
    this.line = line;
    this.#progress.restart();
    this.#format?.begin?.(line);
  }

  async end(result: QueryResult): Promise<void> {
    this.inTransaction = result.transaction !== undefined;
    this.#progress.restart();
    await this.#print(this.#format?.end(result));
    this.#remarkOn(result);
  }

  /** Prints the results that `work` gives, in few writes. `next` is the line of the statement that runs after each. */
  async endEach(work: (end: (result: QueryResult, next: number | undefined) => void) => Promise<void>): Promise<void> {
    const gathered = new GatheredOutput();
    this.#gathered = gathered;
    try {
      await work((result, next) => {
        this.inTransaction = result.transaction !== undefined;
        void this.#print(this.#format?.end(result));
        this.#remarkOn(result);
        const { progress } = this.#progress;
        if (next !== undefined) this.begin(next);
        this.#progress.progress = progress;
        gathered.throwIfFailed();
      });
    } finally {
      this.#gathered = undefined;
      gathered.flush();
    }
    this.#progress.restart();
    await gathered.end();
  }

  #remarkOn(result: QueryResult): void {
    if (!result.truncated && result.warnings.length === 0 && !this.#format?.remarks?.length) return;
    const flag = result.cutBy === "maxBytes" ? "--max-bytes" : "--max-rows";
    if (result.truncated)
      this.#sayOrHold(`${this.#linePrefix()}cut after ${counted(result.rowCount, "row")}. For more, raise ${flag}.`);
    for (const remark of this.#format?.remarks?.splice(0) ?? []) this.#sayOrHold(this.#linePrefix() + remark);
    this.warn(result.warnings);
  }

  /** Prints an answer that has no rows. The document waits for `close`, which may add an error to it. */
  async answer(document: object, lines: string[]): Promise<void> {
    this.#document = document;
    if (this.formatName !== "json") await this.#print(lines.map((line) => `${escapeControls(line)}\n`).join(""));
  }

  warn(warnings: Warning[]): void {
    for (const warning of warnings) {
      const text = describeWarning(warning, this.sql);
      if (ABOUT_ONE_STATEMENT.test(warning.code)) this.#sayOrHold(this.#linePrefix() + text);
      else if (!this.#warned.has(text)) {
        this.#warned.add(text);
        this.#sayOrHold(text);
      }
    }
  }

  /** Prints a warning that belongs to no result. Such a warning may come after the output has ended. */
  readonly onWarning = ({ code, message }: Warning): void => {
    if (code !== "TRANSACTION_ROLLED_BACK" || !this.reportsRollback) say(escapeControls(message));
  };

  /** Prints a message on stderr. Control characters are escaped, because a server may have written the message. */
  say(message: string): void {
    if (this.#closed) return;
    this.#progress.clear();
    if (this.#progress.blocked && process.stderr.isTTY) void this.#print("\n");
    const text = message.replaceAll("\t", "  ").split(/\r?\n/).map(escapeControls).join("\n");
    if (this.#gathered && !process.stderr.isTTY) this.#gathered.add("stderr", `hawser: ${text}\n`);
    else {
      this.#gathered?.flush();
      say(text);
    }
  }

  /** Ends the output. Resolves when the reader has all of the output. */
  close(failure?: SqlErrorJson): Promise<void> | undefined {
    this.#gathered?.flush();
    this.#gathered = undefined;
    const error = failure && { ...failure, line: failure.line ?? this.line };
    this.warn(error?.warnings ?? []);
    const isJson = this.formatName === "json";
    const document = isJson ? `${JSON.stringify({ ...this.#document, error })}\n` : "";
    const printed = this.#print(this.#format?.close(error) ?? document);
    for (const remark of [...this.#heldMessages, ...(this.#format?.remarks ?? [])]) this.say(remark);
    // If JSON is only the default, it may be going to a file where nobody sees the error.
    if (error && !(isJson && this.#askedForJson)) this.say(this.#linePrefix() + describeFailure(error, this.sql));
    for (const lease of error?.leases ?? []) if (!lease.confirmed || !isJson) this.say(describeLease(lease));
    this.abandon();
    return printed;
  }

  abandon(): void {
    this.#closed = true;
    this.#progress.stop();
  }

  /** Holds a message back while it would land inside JSON: on a screen, or with a single result that `2>&1` may merge. */
  #sayOrHold(message: string): void {
    const endsSoon = this.#format instanceof JsonFormat && !this.#several;
    if (endsSoon || (this.#progress.blocked && process.stderr.isTTY)) this.#heldMessages.push(message);
    else this.say(message);
  }

  #linePrefix(): string {
    return this.#several && this.line !== undefined ? `line ${this.line}: ` : "";
  }

  #print(text: string | undefined): Promise<void> | undefined {
    if (!text || this.#closed) return undefined;
    if (process.stdout.isTTY) {
      this.#progress.clear();
      this.#progress.blocked = !text.endsWith("\n");
    }
    return this.#gathered ? void this.#gathered.add("stdout", text) : write("stdout", text);
  }
}

function describeFailure(failure: SqlErrorJson, sql: string): string {
  const { code, message, serverCode, jobId, transaction } = failure;
  const facts = [code, serverCode, jobId && `job ${jobId}`].filter(Boolean);
  const heading = code === "INVALID_OPTION" ? message : `${message} [${facts.join(", ")}]`;
  const state = transaction && code !== "TRANSACTION_ROLLED_BACK" ? [TRANSACTION_STATES[transaction]] : [];
  return [heading, ...positionLines(failure, sql), ...state].join("\n");
}

async function loadFormat(name: FormatName, several: boolean, { hasMaxBytes, exact }: Printer): Promise<Format> {
  if (name === "json") return new JsonFormat(several);
  if (name === "csv") return new (await import("../../sql/format/csv.js")).CsvFormat({ exact });
  const { stdout } = process;
  const width = stdout.isTTY ? stdout.columns || DEFAULT_COLUMNS : Infinity;
  const colour = stdout.isTTY && stdout.hasColors();
  const maxBytes = hasMaxBytes ? undefined : TABLE_MAX_BYTES;
  return new (await import("../../sql/format/table.js")).TableFormat({ width, colour, maxBytes });
}
