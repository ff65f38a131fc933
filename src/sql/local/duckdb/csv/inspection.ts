import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Connection } from "@duckdb/node-bindings";
import { messageOf } from "../../../../core/errors.js";
import { literal } from "../../../quote.js";
import { interruptedError } from "../../helper/engine.js";
import { queryRows } from "../results.js";
import { type CsvFindings, type FileStart, linesLostByGuess, linesLostToErrors } from "./guesses.js";
import { isPlain } from "./plain.js";
import type { CsvScan, ScannedFile, TextsOf } from "./scans.js";

const MAX_CACHED = 20_000;
/** A file that changed this recently can change again without its times showing it. */
const SETTLED_MS = 20;
/** Options that are about the set of files or the result's columns, and may not fit each single file. */
const NOT_FOR_ONE_FILE =
  /^(filename|hive_\w+|union_by_name|files_to_sniff|schema|file_row_number|column_statistics|allow_empty|force_not_null|(d|column_)?types|auto_detect|store_rejects|rejects_\w+)$/;
const KEEPS_ALL_LINES = /^(header|all_varchar|normalize_names|nullstr|dateformat|timestampformat|parallel)$/;
const URL_START = /^[a-z][\w+]*:\/\//i;

/** Findings by file identity and options. The cache outlives the database, which an idle helper closes. */
const cache = new Map<string, unknown>();

/** Inspects the files of one statement's scans, on a connection that is not the session's. */
export class CsvInspection {
  /** Warnings about skipped lines. */
  readonly losses: string[] = [];
  /** Warnings about files that could not be inspected. */
  readonly unchecked: string[] = [];
  /** The files that DuckDB guesses about. */
  readonly guessed: ScannedFile[] = [];
  readonly #connection: Connection;
  readonly #signal: AbortSignal;

  constructor(connection: Connection, signal: AbortSignal) {
    this.#connection = connection;
    this.#signal = signal;
  }

  async inspect(scan: CsvScan, textsOf: TextsOf): Promise<void> {
    const { source, options, mayBeTable, isCopy } = scan;
    await this.#tryToCheck(source, async () => {
      const guesses = !options.has("auto_detect") || (await this.#isOn(options.get("auto_detect")));
      const listsRejects = options.has("rejects_table") || (await this.#isOn(options.get("store_rejects")));
      const ignoresErrors = !listsRejects && (await this.#isOn(options.get("ignore_errors")));
      if (!guesses && !ignoresErrors) return;
      const files: string[] = [];
      for (const pattern of await textsOf(source)) for (const file of await this.#filesOf(pattern)) files.push(file);
      if (files.length === 0 && !mayBeTable && !options.has("allow_empty")) throw new Error("no file was found");
      if (guesses) for (const file of files) this.guessed.push({ file, scan });

      const forOneFile = new Map([...options].filter(([name]) => !NOT_FOR_ONE_FILE.test(name)));
      if (listsRejects) forOneFile.set("ignore_errors", "true");
      if (guesses)
        await this.#inspectEach(files, forOneFile, !isCopy && !(await this.#isOn(options.get("union_by_name"))));
      if (!ignoresErrors || files.length === 0) return;
      const rejected = async () => ({ losses: await linesLostToErrors(this.#connection, source, options) });
      for (const loss of (await cached(files, ["errors", ...options], rejected)).losses) this.losses.push(loss);
    });
  }

  async #inspectEach(files: string[], options: Map<string, string>, sharesGuesses: boolean): Promise<void> {
    if (["header", "skip", "comment", "quote"].every((name) => options.has(name))) return;
    const isSimple = [...options.keys()].every((name) => KEEPS_ALL_LINES.test(name));
    let inherited: FileStart | undefined;
    for (const file of files) {
      await this.#tryToCheck(file, async () => {
        const { losses, start } = await cached([file], [...options, inherited], async (): Promise<CsvFindings> => {
          const mayBePlain = isSimple && !inherited?.skip && /\.[ct]sv$/i.test(file) && !URL_START.test(file);
          if (mayBePlain && isPlain(file)) return { losses: [], start: { skip: 0, header: false } };
          return linesLostByGuess(this.#connection, file, options, inherited);
        });
        const isFirstFile =
          sharesGuesses && !inherited && files.length > 1 && (URL_START.test(file) || statSync(file).size > 0);
        if (isFirstFile) inherited = start;
        const also = isFirstFile ? " DuckDB may apply its guess about this first file to the others." : "";
        for (const loss of losses) this.losses.push(loss + also);
      });
    }
  }

  async #filesOf(pattern: string): Promise<string[]> {
    const found = /[*?[]/.test(pattern) ? undefined : statSync(pattern, { throwIfNoEntry: false });
    if (found && !found.isDirectory()) return [pattern];
    const within = found ? `${pattern.replace(/\/$/, "")}/**/*.csv` : pattern;
    return (await queryRows(this.#connection, `from system.main.glob(${literal(within)})`)).flat();
  }

  async #isOn(option: string | undefined): Promise<boolean> {
    return option !== undefined && String(await queryRows(this.#connection, `select (${option})::boolean`)) === "true";
  }

  async #tryToCheck(file: string, work: () => Promise<void>): Promise<void> {
    try {
      if (this.#signal.aborted) throw interruptedError();
      await work();
    } catch (error) {
      if (this.#signal.aborted) throw error;
      this.unchecked.push(uncheckedWarning(file, error));
    }
  }
}

export function uncheckedWarning(file: string, error: unknown): string {
  const reason = messageOf(error).split("\n", 1)[0]?.replace(/\.$/, "");
  return `DuckDB may have skipped lines of ${file}, which hawser could not check: ${reason}. To stop DuckDB from guessing, give the options header, skip, comment and quote.`;
}

function isPipe(file: string): boolean {
  return !URL_START.test(file) && !statSync(file).isFile();
}

/** Repeats `work` whenever one of the files has changed, and every time if one is a URL. */
export async function cached<Findings>(
  files: string[],
  options: unknown[],
  work: () => Promise<Findings>,
): Promise<Findings> {
  if (files.some(isPipe)) throw new Error("it can be read only once");
  if (files.some((file) => URL_START.test(file))) return work();
  const stats = files.map((file) => statSync(file, { bigint: true }));
  const versions = stats.map(({ dev, ino, size, ctimeNs }) => [dev, ino, size, ctimeNs].join());
  const key = JSON.stringify([resolve(), files, versions, options]);
  const isSettled = stats.every(({ ctimeMs }) => Date.now() - Number(ctimeMs) > SETTLED_MS);
  // The options in the key also tell which kind of work was done.
  const findings = (cache.get(key) as Findings | undefined) ?? (await work());
  if (cache.size === MAX_CACHED) cache.clear();
  if (isSettled) cache.set(key, findings);
  return findings;
}
