// Runs pg's login on a socket that hawser has opened, so that pg cannot take settings from its own variables.
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Client, Connection } from "pg";
import { HawserError, messageOf } from "../../../core/errors.js";
import { cannotLogInError } from "../errors.js";
import { paramsOf } from "../url.js";
import { channelBindingError, checkAuthentication } from "./authentication.js";
import { type PostgresLogin, serverName } from "./login.js";
import { MessageSplitter } from "./messages.js";

type Startable = Connection & { startup(parameters: Record<string, string>): void };

export function newClient(pg: typeof import("pg"), login: PostgresLogin, socket: Socket): Client {
  const { user, database } = login;
  const password = () => {
    if (login.password !== undefined) return login.password;
    throw new HawserError("LOGIN_FAILED", `${serverName(login)} wants a password for ${user}, and none was given.`);
  };
  const config = {
    user,
    database,
    password,
    stream: () => Object.assign(socket, { connect: () => socket }),
    ssl: false,
    sslnegotiation: "postgres" as const,
    enableChannelBinding: socket instanceof TLSSocket && login.channelBinding !== "disable",
  };
  return new pg.Client(config);
}

export async function logIn(client: Client, login: PostgresLogin, applicationName: string): Promise<void> {
  const { user, database, options, sessionSettings } = login;
  const connection = client.connection as Startable;
  const socket = connection.stream as Socket;
  if (login.channelBinding === "require" && !(socket instanceof TLSSocket)) {
    throw channelBindingError(login, "the connection has no TLS");
  }
  checkAuthentication(connection, login);
  const connected = client.connect();
  catchParserErrors(socket);
  connection.startup(paramsOf({ user, database, options, application_name: applicationName, ...sessionSettings }));
  try {
    await connected;
  } catch (error) {
    // `catchParserErrors` has wrapped our own refusal, or pg's error at a request that it does not know.
    if (!(error instanceof HawserError) || error.code !== "QUERY_FAILED") throw error;
    if (error.cause instanceof HawserError) throw error.cause;
    const reason = "the server asked for a kind of login that hawser lacks, such as Kerberos (GSSAPI) or SSPI";
    throw cannotLogInError(serverName(login), reason);
  }
}

/** pg parses within the socket's listener, where a value too long for a string would end the whole process. */
function catchParserErrors(socket: Socket): void {
  for (const parse of socket.listeners("data") as ((chunk: Buffer) => void)[]) {
    const splitter = new MessageSplitter(socket, parse);
    socket.off("data", parse).on("data", (chunk: Buffer) => {
      try {
        splitter.add(chunk);
      } catch (cause) {
        socket.destroy(new HawserError("QUERY_FAILED", `The result cannot be read: ${messageOf(cause)}.`, { cause }));
      }
    });
  }
}
