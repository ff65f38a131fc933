import type { Transform } from "node:stream";
import {
  CLIENT_CAPABILITIES_META_KEY,
  INVALID_REQUEST,
  type JSONRPCMessage,
  type McpServer,
  serializeMessage,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { reconcileSoon } from "../commands/reconcile-soon.js";
import { deferred } from "../core/async.js";
import { debug } from "../core/debug.js";
import { setV8Flag } from "../platform/runtime.js";
import type { OpenKit } from "../tools/kit.js";
import { requestGate } from "./request-gate.js";
import { RoundedNumbers } from "./rounded-numbers.js";
import { sandboxAllowTool } from "./sandbox-allow.js";
import { servedTool } from "./served-tool.js";
import { createServer } from "./server.js";

/** While the client has left this much unread, the server takes no more requests and reports no progress. */
const MAX_UNREAD_BYTES = 8 * 1024 * 1024;
const isClientBehind = () => process.stdout.writableLength > MAX_UNREAD_BYTES;

/** A client that names no mode of elicitation supports forms. */
const SHOWS_FORMS = z.object({
  elicitation: z.looseObject({}).refine(({ form, url }) => form !== undefined || url === undefined),
});

/** Serves one client on stdin and stdout, until it disconnects or `stop` resolves. */
export async function serve(
  { session, definitions, instructions }: OpenKit,
  isHosted: boolean,
  stop: Promise<void>,
  onerror: (error: Error) => void,
): Promise<void> {
  // An agent makes too few calls for V8 to compile the server's code by itself. Compiling it makes a call about 5% faster.
  setV8Flag("--always-sparkplug");
  reconcileSoon();
  const transport = new WatchedTransport();
  const sandbox = session.settings.sandbox?.shells;
  // The SDK makes a second server for a client that probes for a newer protocol. Both have the same session.
  function create(): McpServer {
    const tools = definitions.map((definition) => servedTool(session, definition));
    session.canAsk = sandbox !== undefined && !isHosted && transport.canShowForms();
    if (sandbox && session.canAsk) tools.push(sandboxAllowTool(session, sandbox));
    return createServer(tools, instructions);
  }
  const connection = serveStdio(create, { transport, onerror });
  debug("MCP server started", { usesHost: isHosted });
  const reason = await Promise.race([transport.closed.promise.then(() => "disconnect"), stop.then(() => "signal")]);
  debug("MCP server is stopping", { reason });
  await connection.close();
}

/** Reports its own close, when stdin ends or stdout fails, because `serveStdio` overwrites `onclose`. */
class WatchedTransport extends StdioServerTransport {
  readonly closed = deferred();
  readonly #numbers = new RoundedNumbers();
  readonly #requests: Transform;
  #capabilities: unknown;

  constructor() {
    const requests = requestGate(
      (id, message) => this.#refuse(id, message),
      (proceed) => (isClientBehind() ? process.stdout.once("drain", proceed) : proceed()),
    );
    super(requests);
    this.#requests = requests;
  }

  #refuse(id: string | number | undefined, message: string): void {
    const report = (error: Error) => this.onerror?.(error);
    if (id === undefined) report(new Error(message));
    else this.send({ jsonrpc: "2.0", id, error: { code: INVALID_REQUEST, message } }).catch(report);
  }

  /** The SDK tells a server about its client only after the server's tools are registered. */
  canShowForms(): boolean {
    return SHOWS_FORMS.safeParse(this.#capabilities).success;
  }

  override start(): Promise<void> {
    const deliver = this.onmessage;
    this.onmessage = (message) => {
      this.#capabilities = capabilitiesIn(message) ?? this.#capabilities;
      deliver?.(this.#numbers.mark(message));
    };
    this.#requests.on("data", this.#numbers.read);
    process.stdin.on("error", (error) => this.#requests.destroy(error)).pipe(this.#requests);
    process.stdin.once("close", () => this.#requests.end());
    return super.start();
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    if (!process.stdout.writableNeedDrain) return super.send(message);
    // The SDK would add two listeners for each message that waits, and take quadratic time to remove them.
    const isProgress = "method" in message && message.method === "notifications/progress";
    if (!(isProgress && isClientBehind())) process.stdout.write(Buffer.from(serializeMessage(message)));
  }

  override close(): Promise<void> {
    process.stdin.unpipe(this.#requests).pause();
    this.closed.resolve();
    return super.close();
  }
}

/** A client declares its capabilities in `initialize`, or from protocol 2026-07-28 on, in every request. */
function capabilitiesIn(message: JSONRPCMessage): unknown {
  if (!("method" in message)) return undefined;
  const { method, params } = message;
  return method === "initialize" ? params?.capabilities : params?._meta?.[CLIENT_CAPABILITIES_META_KEY];
}
