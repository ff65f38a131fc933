import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { onAbort } from "../../core/abort.js";
import { packageFile } from "../../core/package.js";
import { stateFolder } from "../../core/state.js";
import { workerName } from "../executor.js";
import type { TaskRecord } from "../model.js";
import type { TemporalOptions } from "../types.js";
import { Runs } from "./activities.js";
import { ownQueue } from "./protocol.js";
import { serverOf, unavailable } from "./sdk.js";

/** A cancel reaches a step with the answer to a heartbeat. */
const HEARTBEAT_MS = 500;
/** How long a run waits for a worker that has its state in memory, and may be dead. */
const STICKY_WAIT_MS = 2000;

export interface Serving {
  concurrency: number;
  signal: AbortSignal;
  onReady(name: string): void;
  onRecord(runKey: string, record: TaskRecord): void;
}

/** For a process that is nothing but a worker. The SDK would log each failed step as a fault, and take the signals. */
export function quietSdk(): void {
  const logging = { filter: { core: "ERROR", other: "ERROR" }, forward: {} } as const;
  Runtime.install({ logger: new DefaultLogger("ERROR"), shutdownSignals: [], telemetryOptions: { logging } });
}

export async function serve(options: TemporalOptions, { concurrency, signal, onReady, onRecord }: Serving) {
  const { place, connection: connectionOptions } = serverOf(options);
  const { address, namespace, taskQueue } = place;
  const fail = (cause: unknown) => Promise.reject(unavailable(address, cause));
  const connection = await NativeConnection.connect(connectionOptions).catch(fail);
  await using runs = new Runs(stateFolder(), onRecord);
  const workers: Worker[] = [];
  const stop = () => {
    for (const worker of workers) if (worker.getState() === "RUNNING") worker.shutdown();
  };
  const stopListening = onAbort(signal, stop);
  const running: Promise<void>[] = [];
  try {
    const shared = {
      ...{ connection, namespace, identity: workerName(), activities: runs.activities },
      ...{ maxHeartbeatThrottleInterval: HEARTBEAT_MS, defaultHeartbeatThrottleInterval: HEARTBEAT_MS },
    };
    const forAnybody = {
      ...{ taskQueue, workflowsPath: packageFile("dist/lib/workflow.js") },
      ...{ maxConcurrentActivityTaskExecutions: concurrency, stickyQueueScheduleToStartTimeout: STICKY_WAIT_MS },
    };
    for (const own of [{ taskQueue: ownQueue(taskQueue, workerName()) }, forAnybody]) {
      const worker = await Worker.create({ ...shared, ...own }).catch(fail);
      workers.push(worker);
      running.push(worker.run());
    }
    if (!signal.aborted) onReady(workerName());
    if (!signal.aborted) await Promise.race(running).catch(fail);
  } finally {
    stopListening();
    stop();
    await Promise.allSettled(running);
    await connection.close();
  }
}
