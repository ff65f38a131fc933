// The first thing that each of hawser's JavaScript programs says, on stdout. It shows that the interpreter ran the
// program, and not some application. The launcher's first frame does the same for the keeper.
import { writeSync } from "node:fs";
import { VERSION } from "../core/version.js";

/** What src/entries/program.ts can be. A "service" becomes the supervisor or the host. */
export type Role =
  "watchdog" | "service" | "sql-helper" | "rescue" | "land-rescue" | "reconcile" | "self-test" | "attempt";

export interface Handshake {
  role: Role;
  version: string;
}

export function handshake(role: Role): Handshake {
  return { role, version: VERSION };
}

export function sendHandshake(role: Role): void {
  try {
    writeSync(1, `${JSON.stringify(handshake(role))}\n`);
  } catch {
    // The owner has already died, and the program may have its cleanup to do.
  }
}

/** Returns the error for a first message that is not the handshake of this version's program. */
export function checkHandshake(role: Role, message: unknown): Error | undefined {
  const answer = (message ?? {}) as Partial<Handshake>;
  if (answer.role !== role) {
    const advice = "Set HAWSER_RUNTIME to the path of node, bun or deno";
    return new Error(`the process that was started as hawser's ${role} did not answer as one. ${advice}`);
  }
  if (answer.version === VERSION) return undefined;
  return new Error(`hawser ${VERSION} started the ${role} of hawser ${answer.version}. Start this process again`);
}

/** Like `checkHandshake`, for the first bytes on a program's stdout. A handshake is too short to arrive in parts. */
export function checkFirstOutput(role: Role, bytes: Uint8Array): Error | undefined {
  try {
    return checkHandshake(role, JSON.parse(Buffer.from(bytes).toString().split("\n", 1)[0] ?? ""));
  } catch {
    return checkHandshake(role, undefined);
  }
}
