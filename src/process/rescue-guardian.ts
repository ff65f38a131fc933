// A guardian is a shell that waits for this process to die, and then starts the program that rescues its work.
// A shell costs far less than a second Node process, which most runs would never need.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { debug, debugEnvironment } from "../core/debug.js";
import { bestEffort } from "../core/settle.js";
import { type ProgramCommand, programCommand } from "../programs/command.js";

/** The guardian ignores signals, because a service manager signals it and its owner together, when it is needed. */
const SCRIPT = `trap '' TERM INT HUP; read -r _ <&3 || exec "$@" 3<&-`;
const EXIT_WAIT_MS = 1000;

/** If the guardian fails, the next command that uses the run or lands an attempt does the rescue. So does `hawser reconcile`. */
export class RescueGuardian implements AsyncDisposable {
  readonly #child: ChildProcess | undefined;
  readonly #control: Socket | null | undefined;

  constructor(home: string, role: "rescue" | "land-rescue", subject: string) {
    const onError = (error: unknown) => debug("rescue guardian failed", { role, subject, error });
    let rescue: ProgramCommand;
    try {
      rescue = programCommand(role, subject);
    } catch (error) {
      onError(error);
      return;
    }
    this.#child = spawn("/bin/sh", ["-c", SCRIPT, "sh", ...rescue.argv], {
      argv0: "hawser-guardian",
      cwd: "/",
      env: { ...process.env, ...debugEnvironment(), ...rescue.env, HAWSER_HOME: home },
      detached: true,
      // Only a fourth pipe is a socket on every runtime.
      stdio: ["ignore", "ignore", "ignore", "pipe"],
    });
    this.#child.on("error", onError).unref();
    this.#control = this.#child.stdio?.[3] as Socket | null | undefined;
    this.#control?.unref();
    this.#control?.on("error", onError).resume();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const child = this.#child;
    if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
    child.ref();
    this.#control?.write("\n");
    await bestEffort("end a rescue guardian", once(child, "exit", { signal: AbortSignal.timeout(EXIT_WAIT_MS) }));
    child.unref();
    this.#control?.destroy();
  }
}
