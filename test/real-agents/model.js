import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** What every reply is said to have used. */
export const USAGE = { inputTokens: 1000, cachedInputTokens: 400, outputTokens: 50 };

/**
 * A model on loopback that speaks Anthropic's Messages and OpenAI's Responses. Each request takes the next step of
 * `script`: `{ text, thinking? }`, `{ tool, input }`, `{ status, message }`, `{ hang: true }`, or a function from the
 * request's body to one of these.
 */
export async function startModel() {
  const model = { url: "", script: [], requests: [] };
  const server = createServer(async (request, response) => {
    const body = await readText(request);
    const events = { "/v1/messages": messages, "/v1/responses": responses }[request.url.split("?")[0]];
    if (!events) return fail(response, { status: 404, message: "Not served" });
    const id = model.requests.push(body);
    const next = model.script.shift() ?? { status: 400, message: "The script has ended" };
    const step = typeof next === "function" ? await next(body) : next;
    if (step.hang) return;
    if (step.status) return fail(response, step);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events(step, id, JSON.parse(body).model)) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}` });
}

function fail(response, { status, message }) {
  const type = { 400: "invalid_request_error", 401: "authentication_error" }[status] ?? "api_error";
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ type: "error", error: { type, message } }));
}

function* messages({ thinking, text, tool, input }, id, model) {
  const { inputTokens, cachedInputTokens: cached, outputTokens } = USAGE;
  const usage = { input_tokens: inputTokens - cached, cache_read_input_tokens: cached, output_tokens: 1 };
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage };
  yield { type: "message_start", message };
  const [call, partial_json] = [{ type: "tool_use", id: `toolu_${id}`, name: tool, input: {} }, JSON.stringify(input)];
  const blocks = [
    thinking && {
      start: { type: "thinking", thinking: "", signature: "x" },
      delta: { type: "thinking_delta", thinking },
    },
    text && { start: { type: "text", text: "" }, delta: { type: "text_delta", text } },
    tool && { start: call, delta: { type: "input_json_delta", partial_json } },
  ];
  for (const [index, { start, delta }] of blocks.filter(Boolean).entries()) {
    yield { type: "content_block_start", index, content_block: start };
    yield { type: "content_block_delta", index, delta };
    yield { type: "content_block_stop", index };
  }
  const stop_reason = tool ? "tool_use" : "end_turn";
  yield { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: outputTokens } };
  yield { type: "message_stop" };
}

function* responses({ thinking, text, tool, namespace, input }, id) {
  yield { type: "response.created", response: { id: `resp_${id}` } };
  const call = { call_id: `call_${id}`, name: tool, namespace };
  const items = [
    thinking && { type: "reasoning", id: `rs_${id}`, summary: [{ type: "summary_text", text: thinking }] },
    text && { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] },
    tool && { type: "function_call", ...call, arguments: JSON.stringify(input) },
  ];
  for (const item of items.filter(Boolean)) yield { type: "response.output_item.done", item };
  const usage = {
    input_tokens: USAGE.inputTokens,
    input_tokens_details: { cached_tokens: USAGE.cachedInputTokens },
    output_tokens: USAGE.outputTokens,
    total_tokens: USAGE.inputTokens + USAGE.outputTokens,
  };
  yield { type: "response.completed", response: { id: `resp_${id}`, usage } };
}
