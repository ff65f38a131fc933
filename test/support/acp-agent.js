// An agent built on the official SDK. Its one argument is its script, as JSON. It notes each request in a file.
import { execSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, RequestError } from "@agentclientprotocol/sdk";

const { log, steps = [], offer = {}, session = {}, fails = {}, end = {} } = JSON.parse(process.argv[2]);
const note = (entry) => log && appendFileSync(log, `${JSON.stringify(entry)}\n`);
const OPTIONS = ["allow_always", "allow_once", "reject_always", "reject_once"];
const say = (text) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
let cancel;
const cancelled = new Promise((resolve) => {
  cancel = resolve;
});

async function takeTurn({ params: { sessionId }, client }) {
  for (const step of steps) {
    const update = step.say === undefined ? step.update : say(step.say);
    if (update) await client.notify("session/update", { sessionId, update });
    if (step.print) process.stdout.write(`${step.print.repeat(step.times ?? 1)}\n`);
    if (step.run) execSync(step.run, { stdio: ["ignore", "ignore", "inherit"] });
    if (step.call) note({ refused: await client.request(step.call, { sessionId }).catch(({ code }) => code) });
    if (step.wait) await cancelled;
    if (step.ask) {
      const options = (step.options ?? OPTIONS).map((kind) => ({ kind, name: kind, optionId: kind }));
      const { outcome } = await client.request("session/request_permission", {
        sessionId,
        toolCall: step.ask,
        options,
      });
      note({ answer: outcome.optionId ?? outcome.outcome });
    }
    if (step.hang) await new Promise(() => setInterval(() => {}, 1000));
    if (step.exit) process.exit(step.exit);
  }
  return { stopReason: "end_turn", ...end };
}

const HANDLERS = {
  initialize: () => ({ protocolVersion: 1, ...offer }),
  "session/new": () => ({ sessionId: "s1", ...session }),
  "session/resume": () => ({}),
  async "session/load"({ params: { sessionId }, client }) {
    await client.notify("session/update", { sessionId, update: say("An old message. ") });
    return {};
  },
  "session/set_config_option": () => ({ configOptions: [] }),
  "session/prompt": takeTurn,
};

const app = agent({ name: "stand-in" });
for (const [method, handler] of Object.entries(HANDLERS)) {
  app.onRequest(method, (context) => {
    note({ method, ...context.params });
    if (fails[method]) throw new RequestError(...fails[method]);
    return handler(context);
  });
}
app.onNotification("session/cancel", ({ params }) => {
  note({ method: "session/cancel", ...params });
  cancel();
});
app.connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
