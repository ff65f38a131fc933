import { once } from "node:events";
import { lstatSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { socketPath } from "../../core/socket-path.js";
import { privateFolder } from "../../core/state.js";
import { connectToSupervisor, supervisorPath } from "../address.js";
import type { CancellerFor } from "../work.js";
import { Books } from "./books.js";
import { FrozenWatch } from "./frozen.js";
import { type Kinds, MAX_OPEN_LEASES, Supervisor } from "./supervisor.js";
import { Trees } from "./trees.js";

export interface Host extends Kinds {
  cancellerFor: CancellerFor;
  /** Called in the same turn as the finding that we are idle, so that no lease is taken in between. */
  exit(): never;
}

/** Becomes the supervisor of `home`. Resolves to nothing if another process already is. */
export async function superviseHome(home: string, { exit, ...kinds }: Host): Promise<Supervisor | undefined> {
  await privateFolder(home, "run", "trees");
  const books = await Books.open(home);
  const trees = new Trees(home, books);
  const path = supervisorPath(home);
  const server = createServer();
  {
    // Two that start at once would both find the socket stale, and one would remove the other's new one.
    using _lock = books.lock();
    const other = await connectToSupervisor(home);
    if (other) return void other.destroy();
    rmSync(path, { force: true });
    using short = socketPath(path);
    await once(server.listen({ path: short.path, backlog: MAX_OPEN_LEASES }), "listening");
  }
  const { ino } = lstatSync(path);
  const supervisor = new Supervisor({ ...kinds, books, trees, frozen: new FrozenWatch() }, () => {
    // The state folder may have been removed, and made again for another supervisor.
    if (lstatSync(path, { throwIfNoEntry: false })?.ino === ino) rmSync(path, { force: true });
    trees.close();
    books.close();
    exit();
  });
  server.on("connection", (socket) => supervisor.serve(socket));
  server.on("error", (error) => books.log(`A client could not connect: ${error.message}`));
  books.log("started");
  void trees.prune();
  return supervisor;
}
