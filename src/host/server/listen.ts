import { createServer } from "node:net";
import { reconcileSoon } from "../../commands/reconcile-soon.js";
import { debug } from "../../core/debug.js";
import { Ledger } from "../../ledger/ledger.js";
import { listenAs } from "../../process/service/listen.js";
import { Host, MAX_CLIENTS } from "./host.js";

/** This many more connections can be open while they are told that the host is full. */
const MAX_REFUSED_CLIENTS = 256;

/**
 * Makes this process the host of `home`, or resolves to `undefined` if another process is. `exitWhenIdle` is called
 * synchronously when the host is found idle, so that no client can connect in between.
 */
export async function becomeHost(
  home: string,
  exitWhenIdle?: () => void,
): Promise<{ close(): Promise<void> } | undefined> {
  const ledger = await Ledger.open(home).catch(() => undefined);
  const server = createServer();
  server.maxConnections = MAX_CLIENTS + MAX_REFUSED_CLIENTS;
  const removeSocket = await listenAs("host", home, server, () => ledger?.tryLock()).finally(() =>
    ledger?.[Symbol.dispose](),
  );
  if (!removeSocket) return undefined;
  const onIdle = () => {
    debug("exiting, because the host is idle");
    removeSocket();
    exitWhenIdle?.();
  };
  const host = new Host(exitWhenIdle && onIdle, removeSocket.isInPlace);
  server.on("connection", (socket) => host.serve(socket));
  // At the descriptor limit, only the client that is connecting is turned away.
  server.on("error", (error) => debug("could not accept a client", { error }));
  debug("host started", { home });
  reconcileSoon();
  return {
    close() {
      removeSocket();
      return host.close();
    },
  };
}
