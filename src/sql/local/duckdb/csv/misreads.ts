// Chooses the files of a statement that need a diagnosis, and bounds that work.
import { statSync } from "node:fs";
import type { Connection } from "@duckdb/node-bindings";
import { bestEffort } from "../../../../core/settle.js";
import type { ResultSink } from "../../helper/engine.js";
import { statementError } from "../errors.js";
import { interruptible } from "../execute.js";
import type { DuckdbInstance } from "../instance.js";
import type { Misread } from "./damage.js";
import { findRounded, mayPassSample } from "./fractions.js";
import { cached } from "./inspection.js";
import { endsOf, isRegular } from "./regular.js";
import type { Reliance } from "./reliance.js";
import type { CsvScan, ScannedFile } from "./scans.js";

const MAX_SCREENED = 50;
const MAX_DIAGNOSED = 3;
const DIAGNOSIS_MS = 5000;
/** With any other option, such as `all_varchar` or `columns`, the user has said how the file is to be read. */
const UNDERSTOOD =
  /^(header|delim|sep|skip|nullstr|decimal_separator|thousands|dateformat|timestampformat|types|encoding|compression|strict_mode|null_padding|sample_size|union_by_name|filename|parallel)$/;
const REMEDIES = /\n+(The search space used|Possible (solution|fixes)).*/is;
const ABOUT_DATA = /^(Binder|Conversion|Invalid Input)$/;
const WAY_OUT = ["If DuckDB reads the file as you mean it, give read_csv auto_detect = true."];

export interface WarningStatement {
  signal: AbortSignal;
  output: Pick<ResultSink, "warn">;
}

/** Runs a statement, unless a misread file would make its answer wrong. Any other misread is a warning. */
export async function explainingMisreads<T>(
  instance: DuckdbInstance,
  scanned: ScannedFile[],
  reliance: Reliance,
  { signal, output }: WarningStatement,
  run: () => T,
) {
  // The diagnosis opens files itself, and quotes them.
  const files = scanned.filter(({ file }) => instance.guard?.allows(file) ?? true);
  if (files.length === 0) return run();
  const find = async (failure?: string) => {
    // A failure on the session's own connection would abort its transaction.
    const connection = await instance.connect();
    return findMisreads(connection, files, signal, failure).finally(() => instance.disconnect(connection));
  };
  const misreads = await find();
  // What a statement has stored cannot be taken back, so its files are checked first.
  const checksFirst = reliance.stores;
  if (checksFirst) misreads.push(...(await roundedIn(instance, files, reliance, signal)));
  await reliance.refuseIfWrong(misreads, WAY_OUT);
  try {
    const startedAt = performance.now();
    const outcome = await run();
    const rounded = checksFirst
      ? []
      : await roundedIn(instance, files, reliance, signal, performance.now() - startedAt);
    await reliance.refuseIfWrong(rounded, WAY_OUT);
    for (const { message } of [...misreads, ...rounded]) output.warn({ code: "FILE_MISREAD", message });
    return outcome;
  } catch (thrown) {
    const error = statementError(thrown, signal.aborted);
    if (!ABOUT_DATA.test(error.serverCode ?? "")) throw thrown;
    const found = (await find(error.message)).map(({ message }) => message);
    // The reader's own list of remedies is long, and most of them would hide the fault.
    const [first, ...rest] = (found.length > 0 ? error.message.replace(REMEDIES, "") : error.message).split("\n");
    error.message = [first, ...found, ...rest].join("\n");
    throw error;
  }
}

/** If the statement has run, its time tells whether it read far into its files. */
async function roundedIn(
  instance: DuckdbInstance,
  scanned: ScannedFile[],
  reliance: Reliance,
  signal: AbortSignal,
  statementMs?: number,
) {
  const misreads: Misread[] = [];
  for (const scan of new Set(scanned.map(({ scan }) => scan).filter(isOpenToDoubt))) {
    const long = { scan, files: scanned.flatMap((one) => (one.scan === scan ? one.file : [])), statementMs };
    const check = async () => {
      if (signal.aborted || !mayPassSample(long) || (await reliance.isPreview())) return;
      const connection = await instance.connect();
      misreads.push(...(await findRounded(connection, long, signal).finally(() => instance.disconnect(connection))));
    };
    await bestEffort("check a CSV file for rounded fractions", check());
  }
  return withoutRepeats(misreads);
}

/** Resolves to one entry for each file that DuckDB misreads. `failure` is the statement's error, if it had one. */
async function findMisreads(connection: Connection, files: ScannedFile[], signal: AbortSignal, failure?: string) {
  const misreads: Misread[] = [];
  const bound = AbortSignal.any([signal, AbortSignal.timeout(DIAGNOSIS_MS)]);
  const named = failure === undefined ? [] : files.filter(({ file }) => failure.includes(file));
  let diagnosed = 0;
  for (const { file, scan } of new Set([...named, ...files.slice(0, MAX_SCREENED)])) {
    if (diagnosed === MAX_DIAGNOSED || bound.aborted) break;
    if (!isOpenToDoubt(scan)) continue;
    const work = async () => {
      const ends = /\.(gz|zst)$/i.test(file) || scan.options.has("compression") ? undefined : endsOf(file);
      if (ends && !failure?.includes(file) && isRegular(ends)) return [];
      diagnosed++;
      const { diagnose } = await import("./diagnosis.js");
      const misread = await interruptible(connection, bound, () => diagnose(connection, { file, scan, ends, failure }));
      return misread ? [misread] : [];
    };
    const check = async () => {
      // A pipe can be read only once, and a URL would be fetched many times.
      if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return;
      const key = [
        "misreads",
        ...scan.options,
        scan.dropsRows,
        failure !== undefined,
        failure?.includes(file) && failure,
      ];
      misreads.push(...(await cached([file], key, work)));
    };
    await bestEffort("diagnose a CSV file", check());
  }
  return withoutRepeats(misreads);
}

function withoutRepeats(misreads: Misread[]): Misread[] {
  return [...new Map(misreads.map((misread) => [misread.message, misread])).values()];
}

function isOpenToDoubt({ options, isCopy }: CsvScan): boolean {
  if (isCopy || /false|0/i.test(options.get("header") ?? "") || !/^\d+$/.test(options.get("skip") ?? "0")) return false;
  return (options.get("types") ?? "{").startsWith("{") && [...options.keys()].every((name) => UNDERSTOOD.test(name));
}
