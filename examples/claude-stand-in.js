// Speaks just enough of Claude Code's protocol for claude-agent-sdk.js, and leaves a daemon behind.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** @param {object} message */
const send = (message) => console.log(JSON.stringify(message));

for await (const line of createInterface({ input: process.stdin })) {
  const { type, request_id } = JSON.parse(line);
  if (type === "control_request") {
    send({ type: "control_response", response: { subtype: "success", request_id, response: {} } });
  } else if (type === "user") {
    const daemon = spawn("sleep", ["60"], { detached: true, stdio: "ignore" });
    daemon.unref();
    console.error("starting the server");
    send({ type: "result", subtype: "success", is_error: false, result: `The server is pid ${daemon.pid}.` });
  }
}
