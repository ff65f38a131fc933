import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { onAbort } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { bestEffort } from "../../core/settle.js";
import { stateFolder } from "../../core/state.js";
import { packageFile } from "../../programs/package.js";
import { workerName } from "../executor.js";
import type { TemporalOptions } from "../types.js";
import { type RecordListener, WorkerRuns } from "./activities.js";
import { openConnection } from "./connection.js";
import { workerQueue } from "./protocol.js";
import { unavailable } from "./sdk.js";

/** Heartbeats are frequent, because a cancellation reaches a step with the answer to a heartbeat. */
const HEARTBEAT_MS = 500;
const HEARTBEATS = { maxHeartbeatThrottleInterval: HEARTBEAT_MS, defaultHeartbeatThrottleInterval: HEARTBEAT_MS };
/** How long a run waits for the worker that has its workflow in memory. That worker may be dead. */
const STICKY_WAIT_MS = 2000;

interface ServeOptions {
  concurrency: number;
  signal: AbortSignal;
  onReady(name: string): void;
  onRecord: RecordListener;
}

/** Keeps the SDK from handling signals and logging each failed step. Call it only in a dedicated worker process. */
export function quietSdk(): void {
  const logging = { filter: { core: "ERROR", other: "ERROR" }, forward: {} } as const;
  Runtime.install({ logger: new DefaultLogger("ERROR"), shutdownSignals: [], telemetryOptions: { logging } });
}

export async function serve(options: TemporalOptions, { concurrency, signal, onReady, onRecord }: ServeOptions) {
  const { location, secrets, connection } = await openConnection(options, (settings) =>
    NativeConnection.connect(settings),
  );
  const { address, namespace, taskQueue } = location;
  const identity = workerName();
  const fail = (cause: unknown) => Promise.reject(unavailable(address, cause));
  await using runs = new WorkerRuns(stateFolder(), secrets, onRecord);
  const workers: Worker[] = [];
  const running: Promise<void>[] = [];
  const stop = () => {
    for (const worker of workers) if (worker.getState() === "RUNNING") worker.shutdown();
  };
  const stopListening = onAbort(signal, stop);
  try {
    const common = { connection, namespace, identity, activities: runs.activities, ...HEARTBEATS };
    const sharedQueue = {
      taskQueue,
      workflowsPath: packageFile("dist/lib/workflow.js"),
      maxConcurrentActivityTaskExecutions: concurrency,
      stickyQueueScheduleToStartTimeout: STICKY_WAIT_MS,
    };
    for (const queue of [{ taskQueue: workerQueue(taskQueue, identity) }, sharedQueue]) {
      const worker = await Worker.create({ ...common, ...queue }).catch(fail);
      workers.push(worker);
      running.push(worker.run());
    }
    debug("temporal worker started", { worker: identity, taskQueue, concurrency });
    if (!signal.aborted) onReady(identity);
    if (!signal.aborted) await Promise.race(running).catch(fail);
  } finally {
    debug("temporal worker is stopping", { worker: identity, aborted: signal.aborted });
    stopListening();
    stop();
    await bestEffort("shut a Temporal worker down", running);
    await connection.close();
  }
}
