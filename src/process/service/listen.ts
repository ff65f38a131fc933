import { once } from "node:events";
import { chmodSync, existsSync, lstatSync, rmSync } from "node:fs";
import type { Server } from "node:net";
import { blameRefusedSockets } from "../../core/refused-sockets.js";
import { socketPath } from "../../core/socket-path.js";
import { privateFolder } from "../../core/state.js";
import { connectToService, type Service, servicePath, socketName } from "./address.js";

const BACKLOG = 1024;

/** Removes the service's socket. `isInPlace` tells whether clients can still find the socket. */
type RemoveSocket = (() => void) & { isInPlace(): boolean };

/**
 * Takes the service's socket, and resolves to the way to remove it; or to nothing if another process has it. Two that
 * start at once would both find it stale, and one would remove the other's new one: hence `lock`.
 */
export async function listenAs(
  service: Service,
  home: string,
  server: Server,
  lock: () => Disposable | undefined,
): Promise<RemoveSocket | undefined> {
  await privateFolder(home, "run");
  const path = servicePath(home, socketName(service));
  using _lock = lock();
  const other = await connectToService(home, socketName(service));
  if (other) return void other.destroy();
  rmSync(path, { force: true });
  using short = socketPath(path);
  await once(server.listen({ path: short.path, backlog: BACKLOG }), "listening").catch(blameRefusedSockets);
  chmodSync(path, 0o600);
  const { ino } = lstatSync(path);
  // The state folder may have been removed, and made again for another.
  const isInPlace = () => existsSync(path) && lstatSync(path, { throwIfNoEntry: false })?.ino === ino;
  return Object.assign(() => void (isInPlace() && rmSync(path, { force: true })), { isInPlace });
}
