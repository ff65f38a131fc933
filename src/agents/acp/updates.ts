// Turns the updates of an ACP session into events.
import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { DialogueContext } from "../adapter.js";
import { ANSWER_CUT, GrowingText } from "../answer.js";
import { type AgentJson, asNumber, asObject, asText, isJsonObject, textsOf } from "../json.js";
import type { AgentEvent, Usage } from "../types.js";
import type { PermissionPolicy } from "./permissions.js";
import { type ReportedCall, summaryOf, ToolCalls } from "./tool-calls.js";

interface OpenMessage {
  type: "message" | "thinking";
  id: string;
  text: GrowingText;
}

export class Updates {
  /** The agent's last message. */
  answer = "";
  readonly calls = new ToolCalls();
  readonly #context: DialogueContext;
  readonly #policy: PermissionPolicy;
  /** A message arrives a few words at a time. It becomes one event, so that a secret in it can be recognised. */
  #message: OpenMessage | undefined;
  #plans = 0;

  constructor(context: DialogueContext, policy: PermissionPolicy) {
    this.#context = context;
    this.#policy = policy;
  }

  /** Returns `undefined` for an update of an unknown kind. */
  read(update: AgentJson): AgentEvent[] | undefined {
    switch (update.sessionUpdate as SessionUpdate["sessionUpdate"]) {
      case "agent_message_chunk":
        return this.#addChunk("message", update);
      case "agent_thought_chunk":
        return this.#addChunk("thinking", update);
      case "tool_call":
        return [...this.endMessage(), ...this.#toolEvents(update)];
      case "tool_call_update": {
        const events = this.#toolEvents(update);
        return events[0]?.type === "tool" ? [...this.endMessage(), ...events] : events;
      }
      case "plan": {
        const [id, summary] = [`plan-${++this.#plans}`, textsOf(update.entries, "content").join("; ")];
        const tool: AgentEvent = { type: "tool", id, name: "plan", summary, input: update.entries ?? null };
        return [...this.endMessage(), tool, { type: "tool-result", id, ok: true, text: "" }];
      }
      case "notice":
        return [{ type: "notice", text: [update.title, update.description].map(asText).filter(Boolean).join(": ") }];
      case "usage_update": {
        const { amount, currency } = asObject(update.cost);
        if (currency === "USD" && typeof amount === "number") this.#context.transcript.costUsd = asNumber(amount);
        return [];
      }
      case "user_message_chunk":
      case "available_commands_update":
      case "current_mode_update":
      case "config_option_update":
      case "session_info_update":
        return [];
      default:
        return undefined;
    }
  }

  endMessage(): AgentEvent[] {
    const message = this.#message;
    this.#message = undefined;
    const text = message?.text.end().trim();
    if (!message || !text) return [];
    if (message.text.isCut) this.#context.transcript.warn(ANSWER_CUT);
    if (message.type === "message") this.answer = text;
    return [{ type: message.type, text }];
  }

  /** Returns all that is still held back. */
  end(): AgentEvent[] {
    return [...this.calls.all.flatMap((call) => this.announce(call)), ...this.endMessage()];
  }

  announce(call: ReportedCall): AgentEvent[] {
    if (call.reported !== "nothing") return [];
    call.reported = "tool";
    return [{ type: "tool", id: call.id, name: call.name, summary: summaryOf(call), input: call.input }];
  }

  #addChunk(type: OpenMessage["type"], { content, messageId }: AgentJson): AgentEvent[] {
    const id = asText(messageId);
    const events = this.#message?.type === type && this.#message.id === id ? [] : this.endMessage();
    this.#message ??= { type, id, text: new GrowingText(this.#context.redact) };
    this.#message.text.push(asText(asObject(content).text));
    return events;
  }

  #toolEvents(update: AgentJson): AgentEvent[] {
    const call = this.calls.merge(update);
    const { status } = update;
    const hasEnded = status === "completed" || status === "failed";
    // Some agents name a pending call before the model has written its input.
    const events = hasEnded || status === "in_progress" || call.command ? this.announce(call) : [];
    if (!hasEnded || call.reported === "tool-result") return events;
    call.reported = "tool-result";
    if (status === "completed" && !call.wasAsked && this.#policy.isViolatedBy(call)) {
      const message = `The agent did not ask before a tool call that hawser would have denied. Set the agent to ask, or confine it with a sandbox. The call was: ${call.name} ${summaryOf(call)}`;
      this.#context.transcript.warn({ code: "PERMISSION_NOT_ASKED", message });
    }
    return [...events, { type: "tool-result", id: call.id, ok: status === "completed", text: call.output }];
  }
}

/** Agents differ in whether `inputTokens` includes the cache's tokens. The total shows which this agent does. */
export function usageOf(usage: unknown): Usage | undefined {
  if (!isJsonObject(usage)) return undefined;
  const [input, outputTokens] = [asNumber(usage.inputTokens), asNumber(usage.outputTokens)];
  const cachedInputTokens = asNumber(usage.cachedReadTokens);
  const cache = cachedInputTokens + asNumber(usage.cachedWriteTokens);
  const isCacheSeparate = input < cachedInputTokens || asNumber(usage.totalTokens) >= input + cache + outputTokens;
  return { inputTokens: isCacheSeparate ? input + cache : input, cachedInputTokens, outputTokens };
}
