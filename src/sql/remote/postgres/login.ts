import { createRequire } from "node:module";
import { userInfo } from "node:os";
import { oneOf } from "../../../core/validate.js";
import type { Resolved } from "../driver.js";
import { type TlsSettings, tlsFile } from "../tls.js";
import { badUrl, checkParams, portNumber, type ServerUrl } from "../url.js";

export interface PostgresLogin {
  /** A name, an address, or the folder of a socket. */
  host: string;
  port: number;
  user: string;
  password: string | undefined;
  database: string;
  options: string | undefined;
  applicationName: string | undefined;
  /** With `optional`, a server that has no TLS is reached without. */
  tls: (TlsSettings & { optional: boolean }) | undefined;
}

/** libpq's names, and the variables that it reads for them. */
const SETTINGS = {
  host: "PGHOST",
  port: "PGPORT",
  user: "PGUSER",
  password: "PGPASSWORD",
  dbname: "PGDATABASE",
  options: "PGOPTIONS",
  application_name: "PGAPPNAME",
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
} as const;
/** The call's own deadline covers the login, and channel binding is used wherever the server offers it. */
const WITHOUT_EFFECT = ["connect_timeout", "channel_binding"];
const SSL_MODES = ["prefer", "disable", "allow", "require", "verify-ca", "verify-full"] as const;

export async function resolveLogin(url: ServerUrl): Promise<Resolved<PostgresLogin>> {
  checkParams(url, [...Object.keys(SETTINGS), ...WITHOUT_EFFECT]);
  const { host: hostPart, port: portPart, user: userPart, password: passwordPart, path: dbname } = url;
  const inUrl: Record<string, string> = {
    host: hostPart,
    port: portPart,
    user: userPart,
    password: passwordPart,
    dbname,
  };
  const setting = (name: keyof typeof SETTINGS) =>
    url.params[name] || inUrl[name] || process.env[SETTINGS[name]] || undefined;

  const host = setting("host") ?? "localhost";
  if (host.includes(","))
    throw badUrl("names several hosts. A cancel must reach the one that has the query, so give one.");
  const user = setting("user") ?? userInfo().username;
  const place = { host, port: portNumber(setting("port") ?? "5432"), user, database: setting("dbname") ?? user };
  const sslmode = oneOf("sslmode", setting("sslmode")?.toLowerCase(), SSL_MODES);
  const systemRoots = setting("sslrootcert") === "system";
  const [ca, cert, key] = [systemRoots ? "" : setting("sslrootcert"), setting("sslcert"), setting("sslkey")].map(
    tlsFile,
  );
  // As in libpq, an authority that is given is also checked.
  const verify =
    sslmode === "verify-full" || systemRoots ? "host" : sslmode === "verify-ca" || ca ? "authority" : "nothing";
  const optional = (sslmode === "prefer" || sslmode === "allow") && !systemRoots;
  const login: PostgresLogin = {
    ...place,
    password: setting("password") ?? (await fromPasswordFile(place)),
    options: setting("options"),
    applicationName: setting("application_name"),
    tls: sslmode === "disable" || host.startsWith("/") ? undefined : { verify, ca, cert, key, optional },
  };
  const shown = Object.entries({ sslmode, sslrootcert: systemRoots ? "system" : ca, sslcert: cert, sslkey: key });
  const params = Object.fromEntries(shown.flatMap(([name, value]) => (value ? [[name, value]] : [])));
  const address = { ...url, host, port: String(place.port), user, password: "", path: place.database, params };
  return { login, address, hadSecret: Boolean(url.password || url.params.password) };
}

function fromPasswordFile(place: { host: string }): Promise<string | undefined> {
  const pgpass = createRequire(import.meta.url)("pgpass") as (
    place: object,
    found: (password?: string) => void,
  ) => void;
  return new Promise((resolve) =>
    pgpass({ ...place, host: place.host.startsWith("/") ? "localhost" : place.host }, resolve),
  );
}
