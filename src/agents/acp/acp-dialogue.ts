// One turn with an agent that speaks the Agent Client Protocol. This file loads the SDK, so it is loaded only when used.
import {
  type ClientConnection,
  client,
  type InitializeResponse,
  type RequestPermissionResponse,
} from "@agentclientprotocol/sdk";
import { deferred, TIMED_OUT, within } from "../../core/async.js";
import { Lines } from "../../core/lines.js";
import { bestEffort } from "../../core/settle.js";
import { resolveDirectory } from "../../exec/inherit.js";
import type { DialogueContext, ParsedLine, TurnResult } from "../adapter.js";
import type { Dialogue } from "../dialogue.js";
import { type AgentJson, asArray, asObject, asText } from "../json.js";
import type { AgentEvent } from "../types.js";
import { PermissionPolicy } from "./permissions.js";
import { chooseModel, initialize, openSession, resultOfError, resultOfTurn, SessionProblem } from "./session.js";
import { summaryOf } from "./tool-calls.js";
import { Updates } from "./updates.js";
import { Wire } from "./wire.js";

const INITIALIZE_TIMEOUT_MS = 60_000;

export class AcpDialogue implements Dialogue {
  readonly args: readonly string[];
  readonly stdin: Wire["stdin"];
  readonly #context: DialogueContext;
  readonly #folder: string;
  readonly #lines: Lines;
  readonly #wire: Wire;
  readonly #connection: ClientConnection;
  readonly #policy: PermissionPolicy;
  readonly #updates: Updates;
  readonly #turnEnd = deferred();
  #offer: InitializeResponse | undefined;
  /** The session in which the prompt has been sent. Updates that come earlier repeat a loaded conversation. */
  #promptedSession: string | undefined;
  #isCancelled = false;
  #hasEnded = false;
  #unreported: AgentEvent[] = [];

  constructor(context: DialogueContext) {
    this.#context = context;
    this.args = context.args;
    this.#folder = resolveDirectory(context.cwd);
    this.#lines = new Lines(context.maxLineBytes);
    this.#policy = new PermissionPolicy(context, this.#folder);
    this.#updates = new Updates(context, this.#policy);
    this.#wire = new Wire(() =>
      this.#fail(new SessionProblem("keeps sending requests, but reads none of the answers.")),
    );
    this.stdin = this.#wire.stdin;
    this.#connection = client({ name: "hawser" })
      .onRequest("session/request_permission", asObject, ({ params }) => this.#answer(params))
      .connect(this.#wire.stream);
    this.#takeTurn().catch((error: unknown) => this.#fail(error));
  }

  async read(bytes: Uint8Array): Promise<AgentEvent[]> {
    for (const line of this.#lines.push(bytes)) {
      const forSdk = this.#readLine(line);
      if (forSdk) await this.#wire.deliver(forSdk);
    }
    return this.#unreported.splice(0);
  }

  end(): AgentEvent[] {
    // A last line that has no newline is no message, but it may explain a crash.
    this.#readLine(this.#lines.end());
    this.#record({ events: this.#updates.end() });
    const method = this.#wire.unansweredMethod;
    if (method && !this.#isCancelled) this.#context.transcript.unanswered = `It had not answered ${method}.`;
    this.#hasEnded = true;
    return this.#unreported.splice(0);
  }

  async cancel(): Promise<void> {
    const [sessionId, isFirst] = [this.#promptedSession, !this.#isCancelled];
    this.#isCancelled = true;
    if (this.#hasEnded) return;
    if (sessionId === undefined) {
      this.#context.transcript.unanswered ||= `It had not answered ${this.#wire.unansweredMethod ?? "initialize"}.`;
      return;
    }
    if (isFirst) await bestEffort("cancel a turn", this.#connection.agent.notify("session/cancel", { sessionId }));
    await this.#turnEnd.promise;
  }

  close(): void {
    this.#hasEnded = true;
    this.#turnEnd.resolve();
    this.#connection.close();
    this.stdin.destroy();
  }

  async #takeTurn(): Promise<void> {
    const { agent } = this.#connection;
    const { model, redact } = this.#context;
    const offer = await within(INITIALIZE_TIMEOUT_MS, initialize(agent));
    if (offer === TIMED_OUT) {
      const text = `did not answer initialize within ${INITIALIZE_TIMEOUT_MS / 1000} s. Check that its arguments make it speak the Agent Client Protocol.`;
      throw new SessionProblem(text, "initialize_timeout");
    }
    this.#offer = offer;
    const session = await openSession(agent, offer, this.#context, this.#folder);
    const { sessionId, prompt } = session;
    if (model !== undefined) await chooseModel(agent, session, model, redact);
    if (this.#isCancelled) return;
    this.#record({ events: [{ type: "session", sessionId }] });
    this.#promptedSession = sessionId;
    const response = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: prompt }] });
    this.#record({ events: this.#updates.end() });
    this.#finish(resultOfTurn(response, this.#updates.answer, redact));
  }

  #fail(error: unknown): void {
    if (this.#hasEnded) return;
    this.#record({ events: this.#updates.end() });
    this.#finish(resultOfError(error, this.#offer, this.#context.redact));
    this.#context.hangUp();
  }

  /** The end of stdin tells the agent to exit. */
  #finish(turnResult: TurnResult): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#record({ turnResult });
    this.stdin.end();
    this.#turnEnd.resolve();
  }

  /** Returns the message if it is one for the SDK. */
  #readLine(line: string | number): AgentJson | undefined {
    let forSdk: AgentJson | undefined;
    const events = this.#context.transcript.readLine(line, (message) => {
      if (!this.#wire.isForSdk(message)) return this.#readNotification(message);
      forSdk = message;
      return {};
    });
    for (const event of events) this.#unreported.push(event);
    return forSdk;
  }

  #readNotification({ method, params }: AgentJson): ParsedLine | undefined {
    if (method !== "session/update") return undefined;
    if (this.#promptedSession === undefined) return {};
    const { sessionId, update } = asObject(params);
    const events = sessionId === this.#promptedSession ? this.#updates.read(asObject(update)) : undefined;
    return events && { events };
  }

  /** "Always" is chosen only if nothing could be denied, because the agent would stop asking. */
  #answer({ toolCall, options }: AgentJson): RequestPermissionResponse {
    const call = this.#updates.calls.merge(asObject(toolCall));
    call.wasAsked = true;
    this.#record({ events: [...this.#updates.endMessage(), ...this.#updates.announce(call)] });
    if (this.#isCancelled) return { outcome: { outcome: "cancelled" } };
    const optionOf = (wanted: string) =>
      asArray(options)
        .map(asObject)
        .find(({ kind }) => kind === wanted);
    const allowing = optionOf("allow_once") ?? (this.#policy.allowsEverything ? optionOf("allow_always") : undefined);
    const objection = this.#policy.objectionTo(call) ?? (allowing ? undefined : "it cannot be allowed just once");
    if (objection) {
      this.#context.transcript.deny(call.name);
      const text = `hawser denied a tool call, because ${objection}: ${call.name} ${summaryOf(call)}`;
      this.#record({ events: [{ type: "notice", text }] });
    }
    const option = objection ? optionOf("reject_once") : allowing;
    return { outcome: option ? { outcome: "selected", optionId: asText(option.optionId) } : { outcome: "cancelled" } };
  }

  #record(parsed: ParsedLine): void {
    for (const event of this.#context.transcript.accept(parsed)) this.#unreported.push(event);
  }
}
