import { type TracingChannel, tracingChannel } from "node:diagnostics_channel";

/** What each channel's messages say of the work, beside Node's `result` or `error`. None has an environment or a token. */
export interface Traced {
  command: { id: string; command: string; cwd: string };
  query: { engine: string; database: string; sql: string };
  materialize: { table: string };
  agent: { agent: string; model: string | undefined };
  attempt: { id: string; agent: string; repo: string; branch: string };
  pipeline: { id: string; repo: string };
  step: { run: string; step: string; attempt: number };
}

const channels = new Map<keyof Traced, TracingChannel>();

/** Publishes the life of `work` on the tracing channel `hawser.KIND`. Without a subscriber, it only calls `work`. */
export function traced<Kind extends keyof Traced, T>(
  kind: Kind,
  describe: () => Traced[Kind],
  work: () => Promise<T>,
): Promise<T> {
  const channel = channels.get(kind) ?? tracingChannel(`hawser.${kind}`);
  channels.set(kind, channel);
  return channel.hasSubscribers ? channel.tracePromise(work, describe()) : work();
}
