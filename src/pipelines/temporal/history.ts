// Reads the history of a workflow that has no result, because a user or the server ended it.

import type { WorkflowHandle } from "@temporalio/client";
import { newAttempt } from "../executor.js";
import type { Task, TaskRecord } from "../model.js";
import { newRecord } from "../planner.js";
import { byName } from "../report.js";
import type { Failure, StepAttempt } from "../types.js";
import { ATTEMPT_ACTIVITIES } from "./protocol.js";

type History = Awaited<ReturnType<WorkflowHandle["fetchHistory"]>>;
type Event = NonNullable<History["events"]>[number];
type Payloads = { payloads?: { data?: Uint8Array | null }[] | null } | null | undefined;

/** Returns why the workflow ended, and the tasks that had begun. A task that was still running has not `ended`. */
export function terminationIn({ events }: History): { failure: Failure; records: TaskRecord[] } {
  const attemptEventIds = new Set<string>();
  const [, inherited = []] = decode<TaskRecord[]>(events?.[0]?.workflowExecutionStartedEventAttributes?.input);
  const records = byName(inherited);
  for (const event of events ?? []) {
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled && Object.values(ATTEMPT_ACTIVITIES).some((name) => name === scheduled.activityType?.name)) {
      const [{ name }, earlier] = decode(scheduled.input) as [Task, StepAttempt[]];
      const startedAt = new Date(Number(event.eventTime?.seconds) * 1000).toISOString();
      attemptEventIds.add(`${event.eventId}`);
      records.set(name, newRecord(name, [...earlier, { ...newAttempt(earlier.length + 1, "unknown"), startedAt }]));
    }
    const { activityTaskCompletedEventAttributes: completed, activityTaskFailedEventAttributes: failed } = event;
    const [record] = decode<TaskRecord>(completed?.result ?? failed?.failure?.applicationFailureInfo?.details);
    const endsAttempt = attemptEventIds.has(`${(completed ?? failed)?.scheduledEventId}`);
    if (record && endsAttempt) records.set(record.name, { ...record, ended: true });
  }
  return { failure: { code: "RUN_TERMINATED", message: describeEnd(events?.at(-1)) }, records: [...records.values()] };
}

function describeEnd(last: Event | undefined): string {
  const terminated = last?.workflowExecutionTerminatedEventAttributes;
  if (terminated) {
    const who = terminated.identity ? ` by ${terminated.identity}` : "";
    return `The run's workflow was terminated${who}${terminated.reason ? `: ${terminated.reason}` : ", with no reason given."}`;
  }
  if (last?.workflowExecutionTimedOutEventAttributes) return "The run's workflow reached a time limit of Temporal's.";
  return `The run's workflow failed: ${last?.workflowExecutionFailedEventAttributes?.failure?.message ?? "the server gives no reason."}`;
}

export function decode<T>(payloads: Payloads): T[] {
  const texts = (payloads?.payloads ?? []).flatMap(({ data }) => (data?.length ? Buffer.from(data).toString() : []));
  return texts.map((json) => JSON.parse(json) as T);
}
