// An OpenAI agent whose shell is hawser. Run it with `node examples/openai-agents.js`.
// `@openai/agents` has the same exports as `@openai/agents-core`.
import { Agent, run, setTracingDisabled, shellTool } from "@openai/agents-core";
import { assistantMessage, ScriptedModel } from "@openai/agents-core/testing";
import { createAgentShell } from "hawser/openai-agents";

// A script stands in for the model, so this needs no key.
setTracingDisabled(true);
const commands = ["sleep 60 & export SERVER=$!", "kill -0 $SERVER && echo the server lives"];
const model = new ScriptedModel([
  [{ type: "shell_call", callId: "call", status: "completed", action: { commands } }],
  [assistantMessage("The server is up.")],
]);

const shell = createAgentShell();
try {
  const agent = new Agent({ name: "Coder", model, tools: [shellTool({ shell })] });
  const { history } = await run(agent, "Start the server.");
  for (const item of history) if (item.type === "shell_call_output") console.log(item.output);
} finally {
  await shell.close(); // Stops the sleep.
}
