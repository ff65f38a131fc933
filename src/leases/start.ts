import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { sleep, TIMED_OUT, within } from "../core/deadline.js";
import { encodeFrame, readFrames } from "../core/frames.js";
import { enclosingTrees } from "../core/identity.js";
import { knock, serviceEnvironment, serviceProgram } from "../process/door.js";
import { ownerLiveness } from "../process/liveness.js";
import { MAX_FRAME_BYTES } from "./wire.js";

const START_LIMIT_MS = 10_000;
/** A watchdog may be younger than the command, and a killed launcher is being replaced. */
const DOOR_LIMIT_MS = 2000;
const DOOR_PAUSE_MS = 25;

export interface StartRequest {
  service: "supervisor";
  home: string;
}

export type StartAnswer =
  | { is: "ready" }
  | { is: "failed"; reason: string }
  /** The caller carries the marker of a tree that it is not in. */
  | { is: "outside" };

/** Resolves once a supervisor listens, outside every tree that we are in. Rejects with why none does. */
export async function startSupervisor(home: string): Promise<void> {
  for (const marker of enclosingTrees()) {
    const door = await doorOf(marker);
    if (door && (await ask(door, home))) return;
  }
  await ask(await startHere(), home);
}

/** Nothing for a tree that its owner has left running for good. */
async function doorOf(marker: string): Promise<Socket | undefined> {
  for (const until = performance.now() + DOOR_LIMIT_MS; performance.now() < until; await sleep(DOOR_PAUSE_MS)) {
    const door = await knock(marker);
    if (door || (await ownerLiveness(marker)) === "gone") return door;
  }
  throw new Error(
    "this process runs inside a command of hawser's, where a supervisor would die with it, and that hawser " +
      "cannot be reached to start one (it has another user or network namespace)",
  );
}

/** Through a shell that exits at once, so that whoever kills our descendants does not find the supervisor among them. */
async function startHere(): Promise<Socket> {
  const shell = spawn("/bin/sh", ["-c", '"$0" "$@" &', process.execPath, serviceProgram()], {
    cwd: "/",
    env: serviceEnvironment(),
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  await once(shell, "spawn");
  return shell.stdout as Socket;
}

async function ask(socket: Socket, home: string): Promise<boolean> {
  try {
    const answered = new Promise<StartAnswer>((resolve) => {
      readFrames(socket, MAX_FRAME_BYTES, resolve);
      socket.on("close", () => resolve({ is: "failed", reason: `${serviceProgram()} ended before it answered` }));
    });
    socket.write(encodeFrame({ service: "supervisor", home } satisfies StartRequest));
    const answer = await within(START_LIMIT_MS, answered);
    if (answer === TIMED_OUT) throw new Error(`it did not start within ${START_LIMIT_MS / 1000} s`);
    if (answer.is === "failed") throw new Error(answer.reason);
    return answer.is === "ready";
  } finally {
    socket.destroy();
  }
}
