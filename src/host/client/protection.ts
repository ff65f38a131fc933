// What a client must check and send before the host may run its commands in a sandbox, under limits or with checkpoints.
import { resolve } from "node:path";
import { HawserError, hasCode } from "../../core/errors.js";
import type { Env } from "../../exec/types.js";
import { sandboxUnavailable } from "../../sandbox/policy.js";
import { UnknownMethod } from "../protocol.js";
import type { HostConnection } from "./connection.js";

/** Rejects if the host is too old to have sandboxes and limits. */
export async function insistOnHostProtection(connection: HostConnection): Promise<void> {
  const features = await featuresOf(connection);
  if (features.includes("sandbox") && features.includes("limits")) return;
  throw sandboxUnavailable(
    "the running host is from an older hawser, which has no sandbox and no limits",
    "Send SIGTERM to the process hawser-host, which also stops its jobs, and try again.",
  );
}

/** Rejects if the host is too old to have the options `state` and `profile`. */
export async function insistOnHostState(connection: HostConnection): Promise<void> {
  const features = await featuresOf(connection);
  if (features.includes("state") && features.includes("profile")) return;
  const problem = "The running host is from an older hawser, whose shells keep no full state and read no profile.";
  const advice = 'Send SIGTERM to the process hawser-host, which also stops its jobs, or set state to "exported".';
  throw new HawserError("HOST_UNAVAILABLE", `${problem} ${advice}`);
}

/** Rejects if the host is too old to make checkpoints. */
export async function insistOnHostCheckpoints(connection: HostConnection): Promise<void> {
  if ((await featuresOf(connection)).includes("checkpoint")) return;
  const problem = "Nothing ran, because the running host is from an older hawser, which makes no checkpoints.";
  const advice = "Send SIGTERM to the process hawser-host, which also stops its jobs, and try again.";
  throw new HawserError("CHECKPOINT_FAILED", `${problem} ${advice}`);
}

function featuresOf(connection: HostConnection): Promise<string[]> {
  return connection.request<string[]>("features", {}).catch((error: unknown): string[] => {
    // Before `open`, an older host refuses every method that it does not know as an invalid request.
    if (hasCode(error, "INVALID_OPTION") || (error as Error).cause instanceof UnknownMethod) return [];
    throw error;
  });
}

export function refuseWrap(wrap: unknown): void {
  if (wrap === undefined) return;
  const message =
    "wrap is a function, which cannot be sent to the host. Use the sandbox option, or a shell from createShell.";
  throw new HawserError("INVALID_OPTION", message);
}

/** This process's environment. A sandbox hides the two paths, and the host would resolve them from its own directory. */
export function environmentForSandbox(): Env {
  const env = { ...process.env };
  for (const name of ["HAWSER_HOME", "HAWSER_CONFIG"]) if (env[name]) env[name] = resolve(env[name]);
  return env;
}
