import { debug } from "../../core/debug.js";
import { errnoOf, HawserError, messageOf, type Warning } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { stateFolder } from "../../core/state.js";
import { isGone } from "../../git/registration.js";
import { Worktree } from "../../git/worktree.js";
import type { Ledger } from "../../ledger/ledger.js";
import { lockedOwnerId } from "../../ledger/owners.js";
import { type RecordLimit, type RecordRow, RecordTable } from "../../ledger/records.js";
import { sharedLedger, sharedLedgerIfPresent } from "../../ledger/shared.js";
import { ownerLiveness } from "../../process/liveness.js";
import { type AttemptRecord, gitSandboxOf, isActive, parseAttempt, WITHOUT_WORKTREE } from "./record.js";
import type { AttemptState, InvalidAttempt } from "./types.js";

export async function findAttempt(id: string): Promise<StoredAttempt> {
  return (await AttemptStore.open(stateFolder())).find(id);
}

export class AttemptStore {
  readonly home: string;
  readonly #records: RecordTable | undefined;

  /** A missing ledger is created only for the purpose `add`. */
  static async open(home: string, purpose: "read" | "add" = "read"): Promise<AttemptStore> {
    return new AttemptStore(home, await (purpose === "add" ? sharedLedger(home) : sharedLedgerIfPresent(home)));
  }

  private constructor(home: string, ledger: Ledger | undefined) {
    this.home = home;
    this.#records = ledger && new RecordTable(ledger, "attempts");
  }

  async add(record: AttemptRecord, limit: RecordLimit): Promise<StoredAttempt> {
    const records = this.#records as RecordTable;
    if (await records.add(record.id, record.state, record, limit)) return new StoredAttempt(this, records, record, 0);
    if (!(await records.get(record.id))) throw tooManyKept(limit);
    throw new HawserError("ATTEMPT_BUSY", `Another attempt already has the new id ${record.id}. Try again.`);
  }

  /** Adds all of the records, or none if they do not all fit under the limit. */
  async addAll(records: readonly AttemptRecord[], limit: RecordLimit): Promise<StoredAttempt[]> {
    const added: StoredAttempt[] = [];
    try {
      for (const record of records) {
        const stillToAdd = records.length - added.length - 1;
        added.push(await this.add(record, { ...limit, max: limit.max - stillToAdd }));
      }
      return added;
    } catch (error) {
      for (const { record } of added) await this.#records?.remove(record.id, 0);
      throw error instanceof HawserError && error.code === "TOO_MANY_KEPT" ? tooManyKept(limit, records.length) : error;
    }
  }

  async list(except: readonly AttemptState[] = []): Promise<(StoredAttempt | InvalidAttempt)[]> {
    return ((await this.#records?.list(except)) ?? []).map((row) => this.#fromRow(row));
  }

  /** Lists the valid attempts whose ids start with `prefix`. */
  async startingWith(prefix: string): Promise<StoredAttempt[]> {
    return this.#validIn(await this.#records?.startingWith(prefix));
  }

  /** Lists the valid attempts of the fleets whose ids start with `prefix`, oldest first. */
  async inFleets(prefix: string): Promise<StoredAttempt[]> {
    return this.#validIn(await this.#records?.inFleets(prefix));
  }

  /** Lists the valid ones among the last `count` attempts of a repository that are not discarded, oldest first. */
  async latestOf(gitDir: string, count: number, { inFleets = false } = {}): Promise<StoredAttempt[]> {
    return this.#validIn(await this.#records?.latestOf(gitDir, count, inFleets));
  }

  /** Finds an attempt by its id, or by a unique prefix of its id. */
  async find(id: string): Promise<StoredAttempt> {
    const rows = (typeof id === "string" && id !== "" && (await this.#records?.startingWith(id.toLowerCase()))) || [];
    const [row] = rows;
    if (!row || rows.length > 1) {
      const problem = row ? `The ids of ${rows.length} attempts start with` : "No attempt's id starts with";
      throw new HawserError("ATTEMPT_NOT_FOUND", `${problem} "${id}". To see the ids, run: hawser agent list`);
    }
    const attempt = this.#fromRow(row);
    if (attempt instanceof StoredAttempt) return attempt;
    const message = `The record of attempt ${row.id} is invalid: ${attempt.problem}. hawser will not touch its worktree or branch, so remove them with git.`;
    throw new HawserError("RECORD_INVALID", message);
  }

  /** Returns the limit for a write that adds a worktree. Invalid records and vanished worktrees do not count towards it. */
  async worktreeLimit(max: number): Promise<RecordLimit> {
    const exceptIds: string[] = [];
    for (const attempt of await this.list(WITHOUT_WORKTREE)) {
      if (!(attempt instanceof StoredAttempt)) exceptIds.push(attempt.id);
      else if (await isGone(attempt.worktree.path)) {
        const { id, state, owner } = attempt.record;
        if (state === "kept" || (await ownerLiveness(owner, this.home)) === "gone") exceptIds.push(id);
      }
    }
    return { max, exceptStates: WITHOUT_WORKTREE, exceptIds };
  }

  #validIn(rows: RecordRow[] = []): StoredAttempt[] {
    return rows.map((row) => this.#fromRow(row)).filter((attempt) => attempt instanceof StoredAttempt);
  }

  #fromRow(row: RecordRow): StoredAttempt | InvalidAttempt {
    const record = parseAttempt(row);
    if (record.state === "invalid") return record;
    return new StoredAttempt(this, this.#records as RecordTable, record, row.revision);
  }
}

export class StoredAttempt {
  record: AttemptRecord;
  readonly store: AttemptStore;
  worktree: Worktree;
  readonly branchRef: string;
  /** The warnings of the current call. The warnings of earlier calls are in `record`. */
  readonly warnings: Warning[] = [];
  /** Called after each change of state. It must not reject. */
  onState: (() => Promise<void>) | undefined;
  readonly #records: RecordTable;
  #revision: number;
  #lastWrite = Promise.resolve();

  constructor(store: AttemptStore, records: RecordTable, record: AttemptRecord, revision: number) {
    this.record = record;
    this.store = store;
    this.worktree = worktreeOf(record);
    this.branchRef = `refs/heads/${record.branch}`;
    this.#records = records;
    this.#revision = revision;
  }

  branchTip(): Promise<string | undefined> {
    return this.worktree.shared.resolveCommit(this.branchRef);
  }

  /** Use this for a change that must be recorded before it is acted on. An active state makes this process the owner. */
  async update(changes: Partial<AttemptRecord>, limit?: RecordLimit): Promise<void> {
    const written = this.#lastWrite.then(() => this.#write(changes, limit));
    this.#lastWrite = settled(written);
    await written;
    if (changes.state) await this.onState?.();
  }

  /** Use this for a fact that is already true. A ledger that cannot be written must not cost the caller the answer. */
  async updateOrWarn(changes: Partial<AttemptRecord>): Promise<void> {
    await this.update(changes).catch((error: unknown) => {
      debug("could not update an attempt's record", { id: this.record.id, error });
      this.record = { ...this.record, ...changes };
      this.warnCaller({ code: "LEDGER_FAILED", message: messageOf(error) });
    });
  }

  /** Use this while freeing space. If the disk is full, the change stays in memory and is written with the next change. */
  async updateIfRoom(changes: Partial<AttemptRecord>): Promise<void> {
    await this.update(changes).catch((error: unknown) => {
      if (errnoOf(error) !== "ENOSPC") throw error;
      this.record = { ...this.record, ...changes };
    });
  }

  /** Adds warnings to the result of the current call, without recording them. */
  warnCaller(...warnings: Warning[]): void {
    this.warnings.push(...notAmong(this.warnings, warnings));
  }

  /** Adds warnings to the result of the current call, and records them for whoever looks at the attempt later. */
  async warn(...warnings: Warning[]): Promise<void> {
    this.warnCaller(...warnings);
    const recorded = this.record.warnings ?? [];
    const added = notAmong(recorded, warnings);
    if (added.length > 0) await this.updateOrWarn({ warnings: [...recorded, ...added] });
  }

  /** Returns false if another process has changed the record since this process read it. */
  async isCurrent(): Promise<boolean> {
    return (await this.#records.get(this.record.id))?.revision === this.#revision;
  }

  async #write(changes: Partial<AttemptRecord>, limit: RecordLimit | undefined): Promise<void> {
    const { state, reasons } = changes;
    const owner =
      changes.owner ?? (state && isActive(state) ? await lockedOwnerId(this.store.home) : this.record.owner);
    const record = { ...this.record, ...changes, owner, updatedAt: new Date().toISOString() };
    if (!(await this.#records.replace(record.id, this.#revision, record.state, record, limit))) {
      if (limit && (await this.isCurrent())) throw tooManyKept(limit);
      const message = `Another process has just begun to work on attempt ${record.id}. Wait until it ends, and try again.`;
      throw new HawserError("ATTEMPT_BUSY", message);
    }
    if (state) debug(`attempt is ${state}`, { id: record.id, reasons: reasons?.map(({ kind }) => kind).join() });
    if (changes.settings) this.worktree = worktreeOf(record);
    this.record = record;
    this.#revision++;
  }
}

export function worktreeOf({ gitDir, worktree, settings }: Pick<AttemptRecord, "gitDir" | "worktree" | "settings">) {
  return new Worktree(gitDir, worktree, gitSandboxOf(settings));
}

function notAmong(known: readonly Warning[], warnings: readonly Warning[]): Warning[] {
  return warnings.filter(({ message }) => !known.some((other) => other.message === message));
}

function tooManyKept({ max }: RecordLimit, wanted = 1): HawserError {
  const passing = wanted > 1 ? `would, with these ${wanted} attempts, pass` : "has reached";
  const message = `The number of worktrees that are kept or in use ${passing} the limit of ${max}. List them with \`hawser agent list\`, and free one with \`hawser agent discard ID\`, which saves its work first. Or raise the limit (--max-kept, maxKept).`;
  return new HawserError("TOO_MANY_KEPT", message);
}
