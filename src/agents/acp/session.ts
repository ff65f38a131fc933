// The requests that open an ACP session and take one turn in it.
import {
  type ClientContext,
  type InitializeResponse,
  type LoadSessionResponse,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import { messageOf } from "../../core/errors.js";
import { VERSION } from "../../core/version.js";
import { shorten } from "../../core/words.js";
import type { DialogueContext, TurnResult } from "../adapter.js";
import { asArray, asObject, asText, textsOf } from "../json.js";
import { redactString } from "../redact.js";
import type { FailureCause } from "../types.js";
import { usageOf } from "./updates.js";

const AUTH_REQUIRED = -32000;
const MAX_QUOTED_CHARACTERS = 4096;
const STOPS = new Map([
  ["max_tokens", "reached its limit of tokens"],
  ["max_turn_requests", "reached its limit of requests to the model"],
  ["refusal", "refused to continue"],
  ["cancelled", "cancelled its turn"],
]);

/** A failure that hawser found. The message continues a sentence that begins with the agent's name. */
export class SessionProblem extends Error {
  readonly result: TurnResult;

  constructor(text: string, subtype?: string, cause: FailureCause = "error") {
    super(text);
    this.result = { ok: false, text, subtype, cause };
  }
}

export interface OpenSession {
  sessionId: string;
  prompt: string;
  configOptions: unknown;
}

/** hawser offers no files and no terminal, because those requests would run outside the agent's sandbox. */
export async function initialize(agent: ClientContext): Promise<InitializeResponse> {
  const clientInfo = { name: "hawser", version: VERSION };
  const offer = await agent.request<InitializeResponse>("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: {},
    clientInfo,
  });
  const version = asObject(offer).protocolVersion;
  if (version === PROTOCOL_VERSION) return offer;
  const theirs = typeof version === "number" ? `version ${version}` : "an unknown version";
  const text = `speaks ${theirs} of the Agent Client Protocol, and hawser speaks version ${PROTOCOL_VERSION}.`;
  throw new SessionProblem(text, "protocol_version");
}

export async function openSession(
  agent: ClientContext,
  offer: InitializeResponse,
  { resume, prompt, promptWithoutSession, transcript, redact }: DialogueContext,
  cwd: string,
): Promise<OpenSession> {
  let problem = "";
  if (resume !== undefined) {
    const { loadSession, sessionCapabilities } = offer.agentCapabilities ?? {};
    // `session/resume` is preferred, because `session/load` repeats the whole conversation.
    const method = sessionCapabilities?.resume ? "session/resume" : loadSession ? "session/load" : undefined;
    problem = "it offers neither session/resume nor session/load";
    try {
      if (method) {
        const opened = await agent.request<LoadSessionResponse>(method, { sessionId: resume, cwd, mcpServers: [] });
        return { sessionId: resume, prompt, configOptions: opened?.configOptions };
      }
    } catch (error) {
      if (!(error instanceof RequestError) || error.code === AUTH_REQUIRED) throw error;
      problem = `${method} failed: ${describeError(error, redact)}`;
    }
    if (promptWithoutSession === undefined) {
      throw new SessionProblem(`cannot resume session ${resume}, because ${problem}.`, undefined, "other-session");
    }
  }
  const opened = asObject(await agent.request("session/new", { cwd, mcpServers: [] }));
  const sessionId = asText(opened.sessionId);
  if (!/^[^-\0][^\0]{0,1023}$/.test(sessionId))
    throw new SessionProblem("named no usable session in its answer to session/new.");
  if (problem) {
    const message = `The agent began a new session, and got the earlier prompts as context. It could not continue the old one, because ${problem}.`;
    transcript.warn({ code: "NEW_SESSION", message });
  }
  return { sessionId, prompt: promptWithoutSession ?? prompt, configOptions: opened.configOptions };
}

export async function chooseModel(
  agent: ClientContext,
  session: OpenSession,
  model: string,
  secrets: readonly string[],
) {
  const option = asArray(session.configOptions)
    .map(asObject)
    .find(({ category }) => category === "model");
  if (!option) {
    const text =
      "offers no choice of model through the protocol. Remove the model, and pass the agent's own flag as an argument.";
    throw new SessionProblem(text, "unknown_model");
  }
  const choices = asArray(option.options)
    .flatMap((item) => asObject(item).options ?? item)
    .map(asObject);
  const choice = choices.find(({ value }) => value === model) ?? choices.find(({ name }) => name === model);
  if (!choice) {
    const offered = quote(textsOf(choices, "value").join(", "), secrets);
    throw new SessionProblem(`has no model named ${model}. It offers: ${offered}`, "unknown_model");
  }
  const { sessionId } = session;
  await agent.request("session/set_config_option", {
    sessionId,
    configId: asText(option.id),
    value: asText(choice.value),
  });
}

export function resultOfTurn(response: unknown, answer: string, secrets: readonly string[]): TurnResult {
  const stopReason = quote(asText(asObject(response).stopReason), secrets);
  const usage = usageOf(asObject(response).usage);
  if (stopReason === "end_turn") return { ok: true, text: answer, usage };
  const lastWords = answer && ` Its last message was: ${quote(answer, secrets)}`;
  const text = `${STOPS.get(stopReason) ?? "ended its turn early"} (${stopReason || "no reason given"}).${lastWords}`;
  return { ok: false, cause: "error", text, subtype: stopReason || undefined, usage };
}

export function resultOfError(
  error: unknown,
  offer: InitializeResponse | undefined,
  secrets: readonly string[],
): TurnResult {
  if (error instanceof SessionProblem) return error.result;
  const details = describeError(error, secrets);
  if (!(error instanceof RequestError) || error.code !== AUTH_REQUIRED) return { ok: false, text: details };
  const ways = asArray(offer?.authMethods).map(
    (way) => asText(asObject(way).description) || asText(asObject(way).name),
  );
  const offered = ways.length > 0 ? ` It offers: ${quote(ways.join("; "), secrets)}` : "";
  const text = `needs a login (${details}). Log in with the agent's own CLI, or put its API key in the environment. A sandbox must allow reading the login's file.${offered}`;
  return { ok: false, cause: "error", subtype: "auth_required", text };
}

function describeError(error: unknown, secrets: readonly string[]): string {
  const data = error instanceof RequestError ? error.data : undefined;
  const details = asText(data) || asText(asObject(data).details) || asText(asObject(data).message);
  return quote([messageOf(error), details].filter(Boolean).join(": "), secrets);
}

/** Secrets are hidden before the text is cut, so that no part of one is left. */
function quote(text: string, secrets: readonly string[]): string {
  return shorten(redactString(text, secrets), MAX_QUOTED_CHARACTERS);
}
