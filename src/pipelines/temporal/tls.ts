// Turns options and Temporal's own environment variables into the TLS settings and the API key of a connection.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { promises as fs } from "node:fs";
import { isIP } from "node:net";
import { resolve } from "node:path";
import { connect } from "node:tls";
import { HawserError, messageOf } from "../../core/errors.js";
import { checkNames, invalid, systemText } from "../../core/validate.js";
import { readBytes } from "../read-bytes.js";
import type { TemporalOptions, TemporalTls } from "../types.js";

const MAX_PEM_BYTES = 4 * 1024 * 1024;
const PROBE_MS = 2000;
/** A shorter text is not hidden, because it may occur in another variable or in output by chance. */
const MIN_SECRET_LENGTH = 8;
const FILES = {
  serverCaCertPath: { variable: "TEMPORAL_TLS_SERVER_CA_CERT", flag: "--tls-ca-path", noun: "CA certificate" },
  clientCertPath: { variable: "TEMPORAL_TLS_CLIENT_CERT", flag: "--tls-cert-path", noun: "client certificate" },
  clientKeyPath: { variable: "TEMPORAL_TLS_CLIENT_KEY", flag: "--tls-key-path", noun: "client key" },
} as const;

/** The settings in the form that Temporal's SDK takes. */
interface TlsConfig {
  serverNameOverride?: string;
  serverRootCACertificate?: Buffer;
  clientCertPair?: { crt: Buffer; key: Buffer };
}

export interface Security {
  tls: TlsConfig | false;
  apiKey?: string;
}

/** Checks the option and makes its paths absolute. The result holds no key, so it may be stored. */
export function storableTls(tls: TemporalOptions["tls"]): TemporalOptions["tls"] {
  if (tls === undefined || typeof tls === "boolean") return tls;
  // The value is not shown, because it may be a key.
  if (typeof tls !== "object" || tls === null) throw invalid("temporal.tls", "a boolean or an object", typeof tls);
  checkNames("temporal.tls option", tls, [...Object.keys(FILES), "serverName"]);
  const given = Object.entries(tls).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    given.map(([name, value]) => {
      if (typeof value !== "string") throw invalid(`temporal.tls.${name}`, "a string", typeof value);
      if (value.includes("-----BEGIN")) throw invalid(`temporal.tls.${name}`, "a file's path", "the text of a file");
      const text = systemText(`temporal.tls.${name}`, value);
      return [name, name in FILES ? resolve(text) : text];
    }),
  );
}

/** An option wins over its variable. An API key or any TLS setting turns TLS on, unless TLS is turned off by name. */
export async function resolveSecurity(tls: TemporalOptions["tls"], givenKey: string | undefined): Promise<Security> {
  const apiKey = (givenKey ?? process.env.TEMPORAL_API_KEY)?.trim();
  // The SDK would print a key that it cannot send.
  if (apiKey && !/^[\x20-\x7e]+$/.test(apiKey)) refuse("Temporal's API key must be one line of ASCII text.");
  const withKey = apiKey ? { apiKey } : {};
  const isWanted = tls === undefined ? switchInEnvironment() : tls !== false;
  if (isWanted === false) return { tls: false, ...withKey };

  const options = typeof tls === "object" ? tls : {};
  const ca = await readPem(options, "serverCaCertPath", (pem) => new X509Certificate(pem));
  const crt = await readPem(options, "clientCertPath", (pem) => new X509Certificate(pem));
  const key = await readPem(options, "clientKeyPath", (pem) => createPrivateKey({ key: pem, passphrase: "" }));
  if (!crt !== !key) refuse("A client certificate needs its key. Give both --tls-cert-path and --tls-key-path.");
  if (crt && key && !new X509Certificate(crt).checkPrivateKey(createPrivateKey(key))) {
    refuse("Temporal's client key does not belong to the client certificate. Check --tls-key-path.");
  }
  const serverNameOverride = options.serverName ?? process.env.TEMPORAL_TLS_SERVER_NAME;
  const config: TlsConfig = {
    ...(serverNameOverride && { serverNameOverride }),
    ...(ca && { serverRootCACertificate: ca }),
    ...(crt && key && { clientCertPair: { crt, key } }),
  };
  return { tls: isWanted || apiKey || Object.keys(config).length > 0 ? config : false, ...withKey };
}

/** Returns the texts that a worker keeps from its steps: the API key, and each line of the client key. */
export function secretsOf({ tls, apiKey = "" }: Security): string[] {
  const lines = (tls ? tls.clientCertPair?.key.toString() : "")?.split(/\r?\n/) ?? [];
  return [apiKey, ...lines].filter((text) => text.length >= MIN_SECRET_LENGTH && !text.startsWith("-----"));
}

/** The SDK does not say why a handshake failed, so this makes one more. Resolves to `undefined` if that succeeds. */
export async function handshakeProblem(host: string, port: number, tls: TlsConfig): Promise<string | undefined> {
  const { serverRootCACertificate: ca, clientCertPair: pair, serverNameOverride: name = host } = tls;
  const identity = { ...(ca && { ca }), ...(pair && { cert: pair.crt, key: pair.key }) };
  const socket = connect({ host, port, ALPNProtocols: ["h2"], ...identity, ...(!isIP(name) && { servername: name }) });
  let isSecure = false;
  socket.once("secureConnect", () => (isSecure = true));
  socket.once("end", () => socket.destroy(new Error("the server closed the connection")));
  try {
    // In TLS 1.3, a server refuses a client's certificate only after the handshake. Otherwise it sends its settings.
    await once(socket, "data", { signal: AbortSignal.timeout(PROBE_MS) });
    return undefined;
  } catch (error) {
    const { code = "", reason = messageOf(error) } = error as { code?: string; reason?: string };
    if (code === "ABORT_ERR") return undefined;
    if (code === "ERR_TLS_CERT_ALTNAME_INVALID") {
      return `its certificate is not for ${name}. Give the name that it has with --tls-server-name.`;
    }
    if (socket.authorizationError) {
      return `its certificate is not trusted (${reason}). Give the certificate of its CA with --tls-ca-path.`;
    }
    if (code === "ERR_SSL_WRONG_VERSION_NUMBER") return "it does not use TLS. Set TEMPORAL_TLS=false to turn TLS off.";
    const advice = "It may need a client certificate that it trusts. Check --tls-cert-path and --tls-key-path.";
    return isSecure || code.includes("ALERT") ? `it refused the TLS connection (${reason}). ${advice}` : undefined;
  } finally {
    socket.destroy();
  }
}

function switchInEnvironment(): boolean | undefined {
  const value = process.env.TEMPORAL_TLS;
  if (value && !/^(true|1|false|0)$/i.test(value)) throw invalid("TEMPORAL_TLS", "true or false", value);
  return value ? /^(true|1)$/i.test(value) : undefined;
}

async function readPem(options: TemporalTls, name: keyof typeof FILES, parse: (pem: Buffer) => unknown) {
  const { variable, flag, noun } = FILES[name];
  const [pathVariable, dataVariable] = [`${variable}_PATH`, `${variable}_DATA`];
  const path = options[name] ?? process.env[pathVariable];
  const data = options[name] ? undefined : process.env[dataVariable];
  if (path && data) refuse(`Set only one of ${pathVariable} and ${dataVariable}.`);
  if (path?.includes("-----BEGIN")) refuse(`${pathVariable} must be a file's path. For its text, use ${dataVariable}.`);
  if (!path && !data) return undefined;
  const subject = `Temporal's ${noun} in ${path ? `${path} (${options[name] ? flag : pathVariable})` : dataVariable}`;
  const unreadable = (error: unknown) => refuse(`${subject} cannot be read: ${messageOf(error)}`);
  const pem = path ? await readFile(path).catch(unreadable) : Buffer.from(data ?? "");
  const notPem = `${subject} must be in PEM format, without a password.`;
  if (!pem.includes("-----BEGIN")) refuse(notPem);
  try {
    parse(pem);
  } catch {
    refuse(notPem);
  }
  return pem;
}

/** The path may be a link, as it is for a secret that Kubernetes mounts. */
async function readFile(path: string): Promise<Buffer> {
  return readBytes(await fs.realpath(path), MAX_PEM_BYTES);
}

function refuse(message: string): never {
  throw new HawserError("INVALID_OPTION", message);
}
