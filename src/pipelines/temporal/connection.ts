// Opens a connection to Temporal, for a client or a worker.
import { HawserError } from "../../core/errors.js";
import { checkNames, systemText } from "../../core/validate.js";
import type { TemporalOptions } from "../types.js";
import { DEFAULT_TASK_QUEUE } from "./protocol.js";
import { checkSandboxAllows, unavailable } from "./sdk.js";
import { handshakeProblem, resolveSecurity, type Security, secretsOf, storableTls } from "./tls.js";

/** Temporal's SDK uses this port for an address that has none. */
const DEFAULT_PORT = 7233;

/** Where a server is. It holds no secret, so it may be stored. */
export interface Location extends Pick<TemporalOptions, "tls"> {
  address: string;
  namespace: string;
  taskQueue: string;
}

/** Checks the options, and gives `open` the settings for the SDK. `secrets` has the keys that the connection uses. */
export async function openConnection<T>(
  options: TemporalOptions,
  open: (settings: Security & { address: string }) => Promise<T>,
) {
  const location = locationOf(options);
  const { address } = location;
  const security = await resolveSecurity(location.tls, options.apiKey);
  await checkSandboxAllows(address);
  try {
    return { location, secrets: secretsOf(security), connection: await open({ address, ...security }) };
  } catch (cause) {
    const [, host = address, port = DEFAULT_PORT] = /^\[?(.+?)\]?:(\d+)$/.exec(address) ?? [];
    const problem =
      security.tls && Number(port) < 2 ** 16 && (await handshakeProblem(host, Number(port), security.tls));
    if (!problem) throw unavailable(address, cause);
    throw new HawserError("ENGINE_UNAVAILABLE", `Temporal at ${address} cannot be used: ${problem}`, { cause });
  }
}

function locationOf(options: TemporalOptions): Location {
  checkNames("temporal option", options, ["address", "namespace", "taskQueue", "apiKey", "tls"]);
  const { address, namespace = "default", taskQueue = DEFAULT_TASK_QUEUE } = options;
  const names = { address, namespace, taskQueue };
  for (const [name, value] of Object.entries(names)) systemText(`temporal.${name}`, value);
  if (!/^[^/\s]+$/.test(address)) {
    throw new HawserError("INVALID_OPTION", "Temporal's address must be HOST:PORT, such as 127.0.0.1:7233.");
  }
  const tls = storableTls(options.tls);
  return tls === undefined ? names : { ...names, tls };
}
