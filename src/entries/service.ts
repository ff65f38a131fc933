// A process that must live outside every tree. Whoever asked for it is at the other end of stdout.
import { Socket } from "node:net";
import { TIMED_OUT, within } from "../core/deadline.js";
import { messageOf } from "../core/errors.js";
import { encodeFrame, readFrames } from "../core/frames.js";
import type { StartAnswer, StartRequest } from "../leases/start.js";
import { superviseHome } from "../leases/supervisor/listen.js";
import type { Supervisor } from "../leases/supervisor/supervisor.js";
import { MAX_FRAME_BYTES } from "../leases/wire.js";
import { descendsFrom, isSandboxed } from "../process/caller.js";
import { cancellerFor, prepare } from "../sql/remote/kinds.js";

const REQUEST_LIMIT_MS = 10_000;

const [caller, launcher] = process.argv[2]?.split(":").map(Number) ?? [];
process.title = "hawser-supervisor";
process.umask(0o077);

let supervisor: Supervisor | undefined;
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => supervisor?.leaveWhenDone());

const starter = new Socket({ fd: 1 });
const answer = await start().catch((error: unknown): StartAnswer => ({ is: "failed", reason: messageOf(error) }));
starter.end(encodeFrame(answer), () => supervisor || process.exit(0));

async function start(): Promise<StartAnswer> {
  const request = await within(
    REQUEST_LIMIT_MS,
    new Promise<StartRequest>((resolve) => readFrames(starter, MAX_FRAME_BYTES, resolve)),
  );
  if (request === TIMED_OUT || request.service !== "supervisor") throw new Error("it got no request that it knows");
  if (caller !== undefined && launcher !== undefined) {
    if (!descendsFrom(caller, launcher)) return { is: "outside" };
    if (isSandboxed(caller))
      throw new Error("this process is in a sandbox, and the hawser around it starts nothing outside that");
  }
  process.env.HAWSER_HOME = request.home;
  supervisor = await superviseHome(request.home, { cancellerFor, prepare, exit: () => process.exit(0) });
  return { is: "ready" };
}
