import { HawserError, type Warning } from "../../core/errors.js";
import { rowBytes } from "../rows.js";
import type { QueryResult, Value } from "../types.js";
import { isRefusal, mayBeSubquery, type RunQuery, withNumberedColumns } from "./subquery.js";

export const DEFAULT_COPY_MAX_ROWS = 2_000_000;
export const DEFAULT_COPY_MAX_BYTES = 256 * 1024 * 1024;
const MYSQL_DUPLICATE_COLUMN = "1060";
const SAMPLE_ROWS = 1000;
const MIN_SAMPLE_ROWS = 16;
const SAMPLE_BYTES = 4 * 1024 * 1024;
/** The first rows may not be typical, so only an estimate this far over the limit refuses a copy. */
const ESTIMATE_MARGIN = 2;

/** Counts the copied rows and bytes. Throws `TOO_LARGE` as soon as a limit is passed, or clearly will be passed. */
export class CopyLimits {
  readonly maxRows: number;
  readonly maxBytes: number;
  rows = 0;
  bytes = 0;
  totalRows: number | undefined;
  /** The sizes of the first rows. They are collected only until the estimate has been made. */
  #sample: number[] | undefined;
  #sampleBytes = 0;

  constructor(maxRows: number, maxBytes: number) {
    this.maxRows = maxRows;
    this.maxBytes = maxBytes;
  }

  expectRows(totalRows: number): void {
    if (totalRows > this.maxRows) throw this.#tooManyRows();
    this.totalRows = totalRows;
    this.#sample = [];
  }

  add(rows: readonly Value[][], bytes: number): void {
    this.rows += rows.length;
    if (this.rows > this.maxRows) throw this.#tooManyRows();
    for (const row of rows) {
      if (!this.#sample) break;
      this.#addToSample(this.#sample, rowBytes(row));
    }
    this.bytes += bytes;
    this.checkBytes(this.bytes);
  }

  /** Adds rows that are not at hand as values, and so cannot be sampled. */
  addCounted(rows: number, bytes: number): void {
    this.rows += rows;
    if (this.rows > this.maxRows) throw this.#tooManyRows();
    this.bytes += bytes;
    this.checkBytes(this.bytes);
  }

  checkBytes(bytes: number): void {
    if (bytes > this.maxBytes) throw this.#tooManyBytes("The rows hold");
  }

  #addToSample(sample: number[], bytes: number): void {
    const count = sample.push(bytes);
    this.#sampleBytes += bytes;
    if (count < SAMPLE_ROWS && (count < MIN_SAMPLE_ROWS || this.#sampleBytes < SAMPLE_BYTES)) return;
    this.#sample = undefined;
    // The median guards against a few huge rows, which would inflate the mean.
    const typical = Math.min(this.#sampleBytes / count, sample.sort((a, b) => a - b)[count >> 1] ?? 0);
    const estimate = typical * (this.totalRows ?? 0);
    if (estimate <= ESTIMATE_MARGIN * this.maxBytes) return;
    throw this.#tooManyBytes(`By a sample, the ${grouped(this.totalRows ?? 0)} rows hold about ${sizeText(estimate)},`);
  }

  #tooManyRows(): HawserError {
    return tooLarge(`The query gives more than the limit of ${grouped(this.maxRows)} rows`, "--max-rows, or maxRows");
  }

  #tooManyBytes(subject: string): HawserError {
    return tooLarge(`${subject} more than the limit of ${sizeText(this.maxBytes)}`, "--max-bytes, or maxBytes");
  }
}

/** Counts a statement's rows, up to just past the limits. If the source refuses to count, the copy goes on. */
export async function countAhead(read: RunQuery, sql: string, limits: CopyLimits): Promise<Warning[]> {
  const maxRows = Math.min(limits.maxRows, limits.maxBytes);
  if (maxRows >= Number.MAX_SAFE_INTEGER) return [];
  if (!mayBeSubquery(sql)) return [uncounted("This kind of statement cannot be used as a subquery.")];
  try {
    const { rows } = await count(read, sql, maxRows + 1);
    const total = Number(rows[0]?.[0] ?? Number.NaN);
    if (!Number.isInteger(total)) return [uncounted("The count gave no number.")];
    limits.expectRows(total);
    return [];
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return [uncounted(error.message.split("\n", 1)[0] ?? "")];
  }
}

async function count(read: RunQuery, sql: string, limit: number): Promise<QueryResult> {
  const over = (rows: string) => `select count(*) from (select 1 as one from ${rows} limit ${limit}) as hawser_count`;
  try {
    return await read(over(`(\n${sql}\n) as hawser_rows`));
  } catch (error) {
    if (!isRefusal(error) || error.serverCode !== MYSQL_DUPLICATE_COLUMN) throw error;
    const { columns } = await read(`(\n${sql}\n) limit 0`);
    return read(`${withNumberedColumns(sql, columns.length)} ${over("hawser_rows")}`);
  }
}

function uncounted(reason: string): Warning {
  const message = `The rows could not be counted before the copy, but the limits still applied. ${reason}`;
  return { code: "ESTIMATE_FAILED", message };
}

function tooLarge(fact: string, options: string): HawserError {
  return new HawserError("TOO_LARGE", `${fact}, so nothing was copied. Select less, or raise ${options}.`);
}

function grouped(count: number): string {
  return count.toLocaleString("en-US");
}

function sizeText(bytes: number): string {
  return bytes < 2 ** 20
    ? `${grouped(Math.round(bytes))} bytes`
    : `${grouped(Math.round((10 * bytes) / 2 ** 20) / 10)} MiB`;
}
