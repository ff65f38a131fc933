import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { errnoOf } from "../../core/errors.js";
import type { TreeRequest } from "../backend.js";
import { isShortage, setUpError, startError } from "../start-error.js";
import { findProgram } from "./find-program.js";
import { socketPair } from "./socket-pair.js";

export interface Started {
  child: ChildProcess;
  pid: number;
  /** Stdout, and stderr if that is separate. */
  outputs: Socket[];
}

export async function startCommand(request: TreeRequest): Promise<Started> {
  const program = findProgram(request);
  const merged = request.separateStderr ? undefined : await socketPair();
  const output = merged?.theirs ?? "pipe";
  try {
    const child = spawn(program, request.argv.slice(1), {
      argv0: request.argv[0],
      cwd: request.cwd,
      env: Object.fromEntries(request.env.map((entry) => entry.split(/=(.*)/s, 2))),
      detached: true,
      stdio: [request.stdin ? "pipe" : "ignore", output, output, ...(request.script ? ["pipe" as const] : [])],
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    const [input, stdout, stderr, script] = child.stdio as (Socket | null)[];
    const outputs = merged ? [merged.ours] : ([stdout, stderr] as Socket[]);
    // A command may close any of these at any time, which is its own business.
    for (const socket of [input, script, ...outputs]) socket?.on("error", () => socket.destroy());
    script?.resume().end(request.script ?? "");
    return { child, pid: child.pid, outputs };
  } catch (error) {
    merged?.ours.destroy();
    const errno = errnoOf(error);
    throw errno && !isShortage(errno) ? startError("exec", errno, request) : setUpError(error);
  } finally {
    merged?.theirs.destroy();
  }
}

/** Gives an output to a reader that lasts as long as its writers do, so that kept leftovers get no SIGPIPE. */
export async function discardForever(output: Socket): Promise<void> {
  const reader = spawn("/bin/cat", [], { cwd: "/", env: {}, detached: true, stdio: [output, "ignore", "ignore"] });
  reader.unref();
  await once(reader, "spawn");
}
