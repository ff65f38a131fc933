import { once } from "node:events";
import { connect, createServer } from "node:net";

/** The way from hawser to the database server, on loopback. `cut` drops all that is on it, and says how many. */
export async function startNetwork(port) {
  const clients = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    clients.add(client);
    client.on("error", () => undefined).on("close", () => clients.delete(client) && upstream.destroy());
    upstream.on("error", () => client.destroy());
    client.pipe(upstream).pipe(client);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { port: server.address().port, cut: () => [...clients].map((client) => client.destroy()).length };
}
