import type { TemporalTls, Where } from "../../pipelines/types.js";
import { type Flag, JSON_FLAG, parseAction, usageError } from "../flags.js";

export const PIPELINE_FLAGS = {
  temporal: { value: "ADDRESS", help: "use the Temporal server at HOST:PORT" },
  namespace: { value: "NAME", help: "the Temporal namespace (default: default)" },
  "task-queue": { value: "NAME", help: "the Temporal task queue (default: hawser)" },
  tls: { help: "connect to Temporal with TLS" },
  "tls-ca-path": { value: "FILE", help: "the certificate of the Temporal server's CA" },
  "tls-cert-path": { value: "FILE", help: "the client certificate for Temporal" },
  "tls-key-path": { value: "FILE", help: "the private key of that certificate" },
  "tls-server-name": { value: "NAME", help: "the name in the Temporal server's certificate" },
  json: JSON_FLAG,
} as const;

export function parsePipelineAction<const Flags extends Record<string, Flag>>(
  usage: string,
  args: string[],
  flags: Flags,
) {
  const parsed = parseAction(`pipeline ${usage}`, args, { ...PIPELINE_FLAGS, ...flags });
  const { temporal: address, namespace, "task-queue": taskQueue } = parsed.values as Record<string, string | undefined>;
  if (address === undefined && (namespace ?? taskQueue) !== undefined) {
    throw usageError("--namespace and --task-queue need --temporal ADDRESS.");
  }
  const tls = tlsOf(parsed.values);
  if (address === undefined && tls) throw usageError("--tls and the --tls-… flags need --temporal ADDRESS.");
  const where: Where = address === undefined ? {} : { temporal: { address, namespace, taskQueue, tls } };
  return { ...parsed, where };
}

function tlsOf(values: Record<string, unknown>): TemporalTls | undefined {
  const text = (flag: keyof typeof PIPELINE_FLAGS) => values[flag] as string | undefined;
  const tls = {
    serverCaCertPath: text("tls-ca-path"),
    clientCertPath: text("tls-cert-path"),
    clientKeyPath: text("tls-key-path"),
    serverName: text("tls-server-name"),
  };
  return values.tls || Object.values(tls).some((value) => value !== undefined) ? tls : undefined;
}
