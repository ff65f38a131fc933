import { Client, Connection, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from "@temporalio/client";
import { HawserError, hasCode } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { bestEffort } from "../../core/settle.js";
import type { RunPlan, TaskRecord } from "../model.js";
import type { RunSummary, Status, TemporalOptions } from "../types.js";
import { type Location, openConnection } from "./connection.js";
import { decode, terminationIn } from "./history.js";
import { LOG_WORKFLOW, type LogRequest, RECORDS_QUERY, RUN_WORKFLOWS, workflowId } from "./protocol.js";
import { unavailable } from "./sdk.js";

const CALL_TIMEOUT_MS = 10_000;
/** A query has a shorter limit, because only a worker can answer it, and all workers may be down. */
const QUERY_TIMEOUT_MS = 4000;
const MAX_LISTED = 1000;
/** A live worker polls every minute. The server lists a worker for five minutes after its last poll. */
const MAX_POLL_AGE_MS = 120_000;
const WORKFLOW_QUEUE_TYPE = 1;
/** A run that is cancelled while a task is running ends as `COMPLETED`. */
const STATES = { RUNNING: "running", COMPLETED: "completed", CANCELLED: "cancelled" } as const;

/** A workflow that failed or timed out also counts as `terminated`. */
const stateOf = ({ name }: { name: string }) => (name in STATES ? STATES[name as keyof typeof STATES] : "terminated");

/** A client for hawser's runs on one Temporal server. Each call has a deadline. */
export class TemporalServer implements AsyncDisposable {
  readonly location: Location;
  readonly #client: Client;

  static async connect(options: TemporalOptions): Promise<TemporalServer> {
    const { location, connection } = await openConnection(options, (settings) =>
      Connection.connect({ ...settings, connectTimeout: CALL_TIMEOUT_MS / 2 }),
    );
    return new TemporalServer(location, connection);
  }

  private constructor(location: Location, connection: Connection) {
    this.location = location;
    this.#client = new Client({ connection, namespace: location.namespace });
  }

  async hasWorker(): Promise<boolean> {
    const { namespace, taskQueue } = this.location;
    const request = { namespace, taskQueue: { name: taskQueue }, taskQueueType: WORKFLOW_QUEUE_TYPE };
    const { pollers } = await this.#call("", () => this.#client.workflowService.describeTaskQueue(request));
    return pollers.some(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < MAX_POLL_AGE_MS);
  }

  async start(plan: RunPlan): Promise<void> {
    await this.#call(plan.id, () =>
      this.#client.workflow.start(RUN_WORKFLOWS[plan.version], {
        workflowId: workflowId(plan.id),
        taskQueue: this.location.taskQueue,
        args: [plan],
        workflowIdReusePolicy: "REJECT_DUPLICATE",
        memo: { repo: plan.source.repo },
      }),
    );
  }

  /** Starts a workflow that continues the run after its last workflow has ended. */
  async restart(plan: RunPlan, earlier: TaskRecord[]): Promise<void> {
    const options = {
      workflowId: workflowId(plan.id),
      taskQueue: this.location.taskQueue,
      memo: { repo: plan.source.repo },
    };
    const start = () =>
      this.#client.workflow.start(RUN_WORKFLOWS[3], {
        ...options,
        args: [plan, earlier],
        workflowIdReusePolicy: "ALLOW_DUPLICATE",
      });
    await this.#call(plan.id, start).catch((error: unknown) => {
      throw hasCode(error, "RUN_EXISTS")
        ? new HawserError("RUN_BUSY", `Another process has just resumed run ${plan.id}.`)
        : error;
    });
  }

  plan(id: string): Promise<RunPlan> {
    const { namespace } = this.location;
    return this.#call(id, async () => {
      await this.#handle(id).describe();
      const request = { namespace, execution: { workflowId: workflowId(id) }, maximumPageSize: 1 };
      const { history } = await this.#client.workflowService.getWorkflowExecutionHistory(request);
      return decode<RunPlan>(history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input)[0] as RunPlan;
    });
  }

  /**
   * `historyLength` grows whenever a task starts or ends. `running` has the last heartbeat of each running task.
   * `isRefused` means that the last worker which was given the workflow could not run it.
   */
  describe(id: string) {
    return this.#call(id, async () => {
      const { status, historyLength, raw } = await this.#handle(id).describe();
      const running = (raw.pendingActivities ?? []).flatMap((pending) => decode<TaskRecord>(pending.heartbeatDetails));
      const isRefused = (raw.pendingWorkflowTask?.attempt ?? 1) > 1;
      return { state: stateOf(status), historyLength, running, isRefused } as const;
    });
  }

  /** Resolves to the tasks that have ended, from the index `from` on, or to `undefined` if no worker answers. */
  endedTasks(id: string, from: number): Promise<TaskRecord[] | undefined> {
    const query = () => this.#handle(id).query<TaskRecord[], [number]>(RECORDS_QUERY, from);
    return this.#call(id, query, QUERY_TIMEOUT_MS).catch(() => undefined);
  }

  result(id: string): Promise<TaskRecord[]> {
    return this.#call(id, () => this.#handle(id).result());
  }

  termination(id: string) {
    return this.#call(id, async () => terminationIn(await this.#handle(id).fetchHistory()));
  }

  async cancel(id: string): Promise<void> {
    await this.#call(id, () => this.#handle(id).cancel());
  }

  /** Resolves to `undefined` if the worker does not answer. */
  async readLog(request: LogRequest): Promise<Buffer | undefined> {
    const { namespace, taskQueue } = this.location;
    const options = { workflowId: `hawser/log/${newJobId()}`, taskQueue, workflowExecutionTimeout: CALL_TIMEOUT_MS };
    const read = () => this.#client.workflow.execute(LOG_WORKFLOW, { ...options, args: [request] });
    const base64: string | undefined = await this.#call("", read).catch(() => undefined);
    // The history of that workflow holds the bytes, and would stay for the namespace's whole retention.
    const deletion = { namespace, workflowExecution: { workflowId: options.workflowId } };
    const remove = () => this.#client.workflowService.deleteWorkflowExecution(deletion);
    if (base64 !== undefined) await bestEffort("delete the workflow that read a log", this.#call("", remove));
    return base64 === undefined ? undefined : Buffer.from(base64, "base64");
  }

  /** Lists the latest runs, oldest first. */
  list(): Promise<RunSummary[]> {
    return this.#call("", async () => {
      const runs: RunSummary[] = [];
      const query = `WorkflowType IN ('${Object.values(RUN_WORKFLOWS).join("', '")}')`;
      for await (const run of this.#client.workflow.list({ query })) {
        const { repo = "", status: result = "error" } = run.memo as { repo?: string; status?: Status };
        const byState = { running: "running", cancelled: "cancelled", completed: result, terminated: "error" } as const;
        const id = run.workflowId.slice(workflowId("").length);
        const status = byState[stateOf(run.status)];
        runs.push({ id, engine: "temporal", status, repo, createdAt: run.startTime.toISOString() });
        if (runs.length === MAX_LISTED) break;
      }
      // A run that was retried has several workflows. It began with the first, and has the status of the last.
      const byId = new Map<string, RunSummary>();
      for (const run of runs.sort((a, b) => a.createdAt.localeCompare(b.createdAt))) {
        byId.set(run.id, { ...run, createdAt: byId.get(run.id)?.createdAt ?? run.createdAt });
      }
      return [...byId.values()];
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#client.connection.close();
  }

  #handle(id: string) {
    return this.#client.workflow.getHandle(workflowId(id));
  }

  async #call<T>(id: string, work: () => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    const { address } = this.location;
    try {
      return await this.#client.withDeadline(Date.now() + timeoutMs, work);
    } catch (cause) {
      if (cause instanceof WorkflowNotFoundError)
        throw new HawserError("RUN_NOT_FOUND", `Temporal at ${address} has no run ${id}.`);
      if (cause instanceof WorkflowExecutionAlreadyStartedError)
        throw new HawserError("RUN_EXISTS", `Temporal at ${address} has a run ${id} already. Choose another id.`);
      throw unavailable(address, cause);
    }
  }
}
