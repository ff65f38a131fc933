import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { isMainThread } from "node:worker_threads";
import { errnoOf, HawserError } from "../../core/errors.js";
import { platform } from "../../platform/platform.js";
import type { TreeRequest } from "../backend.js";
import { FULL_STATE_FIELDS } from "../full-state.js";
import { POLICY } from "../policy.js";
import { isShortage, setUpError, startError } from "../start-error.js";
import { SCRIPT_FD, STATE_FIELDS } from "../state-saving.js";
import { findProgram } from "./find-program.js";
import { openStdio } from "./stdio.js";

export interface Started {
  child: ChildProcess;
  pid: number;
  stdin: Socket | undefined;
  /** Stdout, and stderr if that is separate. */
  outputs: Socket[];
  /** Fills with what the script writes back. */
  state: Buffer[];
  input: string | undefined;
}

const UP_TO_SCRIPT = [...Array<"ignore">(SCRIPT_FD - 3).fill("ignore"), "pipe" as const];

export async function startCommand(request: TreeRequest): Promise<Started> {
  if (request.terminal) {
    throw new HawserError(
      "NO_TERMINAL",
      "A terminal needs the keeper, and the portable back end serves. See: hawser doctor",
    );
  }
  const program = findProgram(request);
  const { theirs, ours, closeTheirs } = await openStdio(request);
  try {
    const child = withUmask(request.umask, () =>
      spawn(program, request.argv.slice(1), {
        argv0: request.argv[0],
        cwd: request.cwd,
        env: Object.fromEntries(request.env.map((entry) => entry.split(/=(.*)/s, 2))),
        detached: true,
        stdio: [...theirs, ...(request.script ? UP_TO_SCRIPT : [])],
      }),
    );
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    const ends = (child.stdio as (Socket | null)[]).map((made, fd) => made ?? ours[fd]);
    const { 0: stdin, 1: stdout, 2: stderr, [SCRIPT_FD]: script } = ends;
    const outputs = [stdout, stderr].filter((output) => output !== undefined);
    child.once("exit", () => stdin?.destroy());
    // A command may close any of these at any time, which is its own business.
    for (const socket of [stdin, script, ...outputs]) socket?.on("error", () => socket.destroy());
    const state = script ? collectState(script, request.fullStart ? FULL_STATE_FIELDS : STATE_FIELDS) : [];
    script?.write(request.script ?? "");
    return { child, pid: child.pid, stdin, outputs, state, input: platform.inputOf(child.pid) };
  } catch (error) {
    for (const end of ours) end?.destroy();
    const errno = errnoOf(error);
    throw errno && !isShortage(errno) ? startError("exec", errno, request) : setUpError(error);
  } finally {
    closeTheirs();
  }
}

/** The host has a private umask of its own, but a command must get that of its client. */
function withUmask<T>(umask: number, start: () => T): T {
  // A worker thread cannot set the umask.
  if (!isMainThread || umask === platform.umask()) return start();
  const own = process.umask(umask);
  try {
    return start();
  } finally {
    process.umask(own);
  }
}

/** Bash may try to save twice. Closing the socket after the first state ends its wait for a second mark. */
function collectState(socket: Socket, fieldCount: number): Buffer[] {
  const chunks: Buffer[] = [];
  let [bytes, fields] = [0, 0];
  socket.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= POLICY.maxStateBytes) chunks.push(chunk);
    for (let at = chunk.indexOf(0); at >= 0; at = chunk.indexOf(0, at + 1)) fields++;
    if (fields >= fieldCount) socket.destroy();
  });
  return chunks;
}

/** Gives an output to a reader that lasts as long as its writers do, so that kept leftovers get no SIGPIPE. */
export async function discardForever(output: Socket): Promise<void> {
  const reader = spawn("/bin/cat", [], { cwd: "/", env: {}, detached: true, stdio: [output, "ignore", "ignore"] });
  reader.unref();
  await once(reader, "spawn");
}
