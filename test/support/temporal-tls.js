// Temporal's dev server has no TLS, so this proxy stands in front of it, as a gateway would.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";

const UNAUTHENTICATED = { "grpc-status": "16", "grpc-message": "wrong API key" };

/** Takes only clients that have `apiKey` and a certificate from the CA in `folder`, which `makeCertificates` made. */
export async function startTlsProxy(target, folder, apiKey) {
  const [key, cert, ca] = ["server.key", "server.crt", "ca.crt"].map((name) => readFileSync(`${folder}/${name}`));
  const server = createSecureServer({ key, cert, ca, requestCert: true, rejectUnauthorized: true });
  const upstream = connect(`http://${target}`);
  const sessions = new Set([upstream]);
  server.on("session", (session) => sessions.add(session));
  server.on("stream", (stream, headers) => {
    stream.on("error", () => stream.destroy());
    if (headers.authorization !== `Bearer ${apiKey}`) {
      return stream.respond({ "content-type": "application/grpc", ...UNAUTHENTICATED }, { endStream: true });
    }
    const request = upstream.request({ ...headers, ":scheme": "http", authorization: undefined });
    let trailers = {};
    request.on("error", () => stream.destroy());
    request.on("trailers", (received) => (trailers = received));
    request.on("response", (response) => {
      if (stream.destroyed) return;
      if ("grpc-status" in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      request.pipe(stream);
    });
    stream.on("wantTrailers", () => stream.sendTrailers(trailers));
    stream.on("close", () => request.destroy());
    stream.pipe(request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  function stop() {
    server.close();
    for (const session of sessions) session.destroy();
  }
  return { address: `127.0.0.1:${server.address().port}`, stop };
}
