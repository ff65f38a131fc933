import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A network between client and server that a test can hold up or cut. */
export async function startProxy(port) {
  const sockets = new Set();
  const proxy = {
    port: 0,
    /** For new connections: "pass", "refuse" or "silent". */
    mode: "pass",
    connections: 0,
    /** Bytes for the server that hold this text are kept back, with the client's hang-up, until `deliver`. */
    holdText: undefined,
    held: [],
    deliver() {
      for (const send of proxy.held.splice(0)) send();
    },
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  const keep = (socket) =>
    sockets.add(socket.on("error", () => undefined).on("close", () => sockets.delete(socket))) && socket;
  const server = createServer((client) => {
    proxy.connections++;
    keep(client);
    if (proxy.mode === "refuse") client.resetAndDestroy();
    if (proxy.mode !== "pass") return void client.resume();
    const upstream = keep(connect(port, "127.0.0.1"));
    let holding = false;
    const forward = (send) => (holding ? proxy.held.push(send) : send());
    client.on("data", (chunk) => {
      holding ||= proxy.holdText !== undefined && chunk.includes(proxy.holdText);
      forward(() => upstream.write(chunk));
    });
    client.on("close", () => forward(() => upstream.end()));
    upstream.on("data", (chunk) => client.write(chunk)).on("close", () => client.end());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  proxy.port = server.address().port;
  onTestFinished(() => {
    server.close();
    proxy.cut();
  });
  return proxy;
}
