// Keeps runs in the ledger. For a run on Temporal, the ledger has the server's address, and a copy of the result.
import { HawserError, type Warning } from "../core/errors.js";
import { ownerIdRule } from "../core/identity.js";
import * as is from "../core/rules.js";
import { bestEffort } from "../core/settle.js";
import { parseRecord } from "../core/validate.js";
import type { Ledger } from "../ledger/ledger.js";
import { lockedOwnerId } from "../ledger/owners.js";
import { putPart, type RecordRow, RecordTable, readParts, removeParts } from "../ledger/records.js";
import { sharedLedger, sharedLedgerIfPresent } from "../ledger/shared.js";
import { ownerLiveness } from "../process/liveness.js";
import type { RunPlan, TaskRecord } from "./model.js";
import { type RunData, runOf } from "./report.js";
import type { Failure, RunSummary, Status, TemporalOptions } from "./types.js";

/** The plan is stored beside the tasks under this name, which no task can have. */
const PLAN_PART = "";
const STATES = ["running", "cancelling", "interrupted", "passed", "failed", "error", "cancelled"] as const;

interface RunRecord {
  version: RunPlan["version"];
  id: string;
  runKey: string;
  state: (typeof STATES)[number];
  owner: string;
  repo: string;
  temporal: Omit<TemporalOptions, "apiKey"> | null;
  /** Whether the run was cancelled while it had no owner to record that in its tasks. */
  cutOff: boolean;
  /** Why Temporal ended the run, if it did. */
  terminated?: Failure | undefined;
  warnings: Warning[];
  createdAt: string;
  updatedAt: string;
}

export type StoredRun = RunRecord & { revision: number };

const RUN_FIELDS: is.Fields<RunRecord> = {
  version: is.among([1, 2, 3]),
  id: is.string,
  runKey: is.matching("a name", /^\w[\w.-]*$/),
  state: is.among(STATES),
  terminated: is.optional(is.having({ code: is.string, message: is.string })),
  owner: ownerIdRule,
  repo: is.string,
  temporal: is.orNull(is.having({ address: is.string })),
  cutOff: is.boolean,
  warnings: is.listOf(is.object),
  createdAt: is.string,
  updatedAt: is.string,
};
const PLAN_FIELDS: is.Fields<RunPlan> = {
  version: is.among([1, 2, 3]),
  id: is.string,
  createdAt: is.string,
  workerTimeoutMs: is.number,
  source: is.having({ runKey: is.string, repo: is.string, ref: is.string }),
  retry: is.having({ retries: is.number }),
  stages: is.listOf(is.having({ name: is.string })),
};
const TREES = { commit: is.commit, files: is.commit, outputs: is.commit, work: is.commit, base: is.commit };
const TASK_FIELDS: is.Fields<TaskRecord> = {
  name: is.string,
  ended: is.boolean,
  changed: is.boolean,
  error: is.orNull(is.having({ code: is.string })),
  attempts: is.listOf(is.having({ number: is.number, phase: is.string, warnings: is.listOf(is.object) })),
  reopened: is.optional(is.boolean),
  commit: is.optional(is.commit),
  state: is.optional(is.having({ ...TREES, snapshot: is.orNull(is.commit), version: is.optional(is.among([2])) })),
};

export const isUnderWay = ({ state }: RunRecord): boolean => state === "running" || state === "cancelling";

export class RunStore {
  readonly home: string;
  readonly #ledger: Ledger;
  readonly #records: RecordTable;

  static async open(home: string): Promise<RunStore> {
    return new RunStore(home, await sharedLedger(home));
  }

  /** Opens the store for a reader, which must not create a ledger. */
  static async openIfPresent(home: string): Promise<RunStore | undefined> {
    const ledger = await sharedLedgerIfPresent(home);
    return ledger && new RunStore(home, ledger);
  }

  private constructor(home: string, ledger: Ledger) {
    this.home = home;
    this.#ledger = ledger;
    this.#records = new RecordTable(ledger, "runs");
  }

  async add(plan: RunPlan, temporal: RunRecord["temporal"], warnings: Warning[] = []): Promise<StoredRun> {
    const { id, createdAt, source } = plan;
    const record: RunRecord = {
      version: plan.version,
      id,
      runKey: source.runKey,
      state: "running",
      owner: await lockedOwnerId(this.home),
      repo: source.repo,
      temporal,
      cutOff: false,
      warnings,
      createdAt,
      updatedAt: createdAt,
    };
    // The plan is written first, so that no run is ever on record without a plan.
    await this.putPlan(plan);
    if (await this.#records.add(id, record.state, record)) return { ...record, revision: 0 };
    await removeParts(this.#ledger, source.runKey);
    throw new HawserError("RUN_EXISTS", `There is a run ${id} already. To continue it: hawser pipeline resume ${id}`);
  }

  async get(id: string): Promise<StoredRun | undefined> {
    const row = await this.#records.get(id);
    return row && valid(id, parseRun(row));
  }

  /** Lists the runs, oldest first. In place of an invalid record, a string says what is wrong with it. */
  async list(except: readonly RunRecord["state"][] = []): Promise<{ id: string; run: StoredRun | string }[]> {
    return (await this.#records.list(except)).map((row) => ({ id: row.id, run: parseRun(row) }));
  }

  /** Resolves to `undefined`, and changes nothing, if another process has changed the run since it was read. */
  async change({ revision, ...run }: StoredRun, changes: Partial<RunRecord>): Promise<StoredRun | undefined> {
    const record = { ...run, ...changes, updatedAt: new Date().toISOString() };
    const replaced = await this.#records.replace(run.id, revision, record.state, record);
    return replaced ? { ...record, revision: revision + 1 } : undefined;
  }

  putPlan(plan: RunPlan): Promise<void> {
    return putPart(this.#ledger, plan.source.runKey, PLAN_PART, plan);
  }

  putTask({ runKey }: RunRecord, record: TaskRecord): Promise<void> {
    return putPart(this.#ledger, runKey, record.name, record);
  }

  /** Copies the result of an ended run from Temporal, which forgets it in time. Until then, a failure loses nothing. */
  async copyResult(run: StoredRun, data: RunData): Promise<void> {
    const { records, lifecycle, terminated } = data;
    const copy = async () => {
      // A retry of the failed steps has a plan with more rounds.
      await this.putPlan(data.plan);
      for (const record of records.values()) await this.putTask(run, record);
      await this.change(run, { state: runOf(data).status, cutOff: lifecycle === "cancelled", terminated });
    };
    if (lifecycle !== "running") await bestEffort("copy a run's result from Temporal", copy());
  }

  async read(run: RunRecord): Promise<RunData> {
    const { id, runKey, cutOff, terminated, warnings } = run;
    const parts = await readParts(this.#ledger, runKey);
    const planJson = parts.get(PLAN_PART);
    const plan = valid(id, planJson === undefined ? "it has no plan" : parseRecord(planJson, PLAN_FIELDS));
    parts.delete(PLAN_PART);
    const records = new Map(Array.from(parts, ([name, json]) => [name, valid(id, parseRecord(json, TASK_FIELDS))]));
    const { engine, status } = await summaryOf(run);
    const end = cutOff ? "cancelled" : "ended";
    const lifecycle = status === "running" || status === "interrupted" ? status : end;
    return { engine, plan, records, lifecycle, terminated, warnings };
  }

  async remove({ id, revision, runKey }: StoredRun): Promise<boolean> {
    const removed = await this.#records.remove(id, revision);
    if (removed) await removeParts(this.#ledger, runKey);
    return removed;
  }
}

export async function summaryOf(run: RunRecord): Promise<RunSummary> {
  const { id, repo, createdAt, temporal, state, owner } = run;
  let status: Status = state === "cancelling" ? "running" : state;
  if (status === "running" && !temporal && (await ownerLiveness(owner)) === "gone") status = "interrupted";
  return { id, engine: temporal ? "temporal" : "embedded", status, repo, createdAt };
}

function parseRun({ record, revision }: RecordRow): StoredRun | string {
  const run = parseRecord(record, RUN_FIELDS);
  return typeof run === "string" ? run : { ...run, revision };
}

function valid<T>(id: string, parsed: T | string): T {
  if (typeof parsed !== "string") return parsed;
  throw new HawserError("RECORD_INVALID", `The record of run ${id} is invalid: ${parsed}.`);
}
