import { once } from "node:events";
import { connect } from "node:net";
import { debug } from "../../core/debug.js";
import { HawserError, messageOf } from "../../core/errors.js";
import { isRefusedBySandbox, SOCKETS_REFUSED } from "../../core/refused-sockets.js";
import { socketsAreRefused } from "../../platform/sockets.js";
import { NoPackage } from "../../programs/package.js";

const SANDBOX_CHECK_MS = 1000;
const PACKAGES = ["client", "worker", "workflow", "activity"].map((name) => `@temporalio/${name}@1.28`);

/** Explains a failed import of Temporal's SDK. The SDK takes 275 MB, so only those who use Temporal install it. */
export function needingSdk<T>(importing: Promise<T>): Promise<T> {
  return importing.catch((cause: unknown) => {
    if (cause instanceof NoPackage) {
      throw new HawserError("ENGINE_MISSING", `Temporal's SDK cannot be loaded: ${messageOf(cause)}`, { cause });
    }
    if ((cause as { code?: unknown }).code !== "MODULE_NOT_FOUND") throw cause;
    const message = `Temporal needs its SDK beside hawser. Run: npm install ${PACKAGES.join(" ")}`;
    throw new HawserError("ENGINE_MISSING", message, { cause });
  });
}

/** In a sandbox, the SDK would retry until its deadline, and then not say why it failed. */
export async function checkSandboxAllows(address: string): Promise<void> {
  const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(address) ?? [];
  if (!host || !(await socketsAreRefused())) return;
  const socket = connect(Number(port), host);
  const signal = AbortSignal.timeout(SANDBOX_CHECK_MS);
  const cause = await once(socket, "connect", { signal }).catch((error: unknown) => error);
  socket.destroy();
  if (!(await isRefusedBySandbox(cause))) return;
  throw new HawserError("ENGINE_UNAVAILABLE", `Temporal at ${address} cannot be used: ${SOCKETS_REFUSED}.`, { cause });
}

export function unavailable(address: string, cause: unknown): HawserError {
  debug("temporal call failed", { error: cause });
  if (cause instanceof HawserError) return cause;
  const inner = (cause as Error | undefined)?.cause;
  const reason = `${messageOf(cause)}${inner ? ` (${messageOf(inner)})` : ""}`;
  return new HawserError("ENGINE_UNAVAILABLE", `Temporal at ${address} cannot be used: ${reason}`, { cause });
}
