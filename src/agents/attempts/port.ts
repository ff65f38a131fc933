// Gives each live attempt a TCP port of its own. The attempt must be able to listen on that port, so the reservation is
// a UDP socket on a twin port. The kernel then settles races between processes, and frees the port of a dead owner.
import { createSocket } from "node:dgram";
import { createServer } from "node:net";
import { errnoOf, messageOf, type Warning } from "../../core/errors.js";

/** These ports and their twins are below those that Linux and macOS give to outgoing connections. */
const FIRST_PORT = 20_000;
const PORT_COUNT = 5000;
const MAX_TRIES = 200;

export interface ReservedPort extends Disposable {
  port: number;
}

/** Tries `preferred` first. If no port can be had, it warns and returns `undefined`, because most tasks need none. */
export async function reservePort(
  preferred: number | null | undefined,
  warn: (warning: Warning) => void,
): Promise<ReservedPort | undefined> {
  let why = `${MAX_TRIES} ports were tried, and all are in use`;
  try {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const port = (tries === 0 && preferred) || FIRST_PORT + Math.floor(Math.random() * PORT_COUNT);
      const release = await holdUdp(port + PORT_COUNT);
      if (release && (await isFree(port, "127.0.0.1")) && (await isFree(port, "::1"))) {
        return { port, [Symbol.dispose]: release };
      }
      release?.();
    }
  } catch (error) {
    why = messageOf(error);
  }
  warn({ code: "NO_PORT", message: `The attempt got no port in PORT and HAWSER_PORT: ${why}.` });
  return undefined;
}

/** Returns the function that releases the port, or `undefined` if the port is taken. */
function holdUdp(port: number): Promise<(() => void) | undefined> {
  return new Promise((resolve, reject) => {
    const socket = createSocket("udp4").unref();
    socket.on("error", (error) => {
      socket.close();
      if (errnoOf(error) === "EADDRINUSE") resolve(undefined);
      else reject(error);
    });
    socket.bind({ port, address: "127.0.0.1", exclusive: true }, () => resolve(() => void socket.close()));
  });
}

/** An address that the machine lacks, such as `::1` without IPv6, counts as free. */
function isFree(port: number, host: string): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((connection) => connection.destroy());
    server.on("error", (error) => resolve(errnoOf(error) !== "EADDRINUSE"));
    server.listen({ port, host, exclusive: true }, () => server.close(() => resolve(true)));
  });
}
