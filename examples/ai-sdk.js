// A Vercel AI SDK loop with hawser's shell tool. Run it with `node examples/ai-sdk.js`.
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { createShellTool } from "hawser/ai-sdk";

// A script stands in for the model, so this needs no key.
const commands = ["sleep 60 & export SERVER=$!", "kill -0 $SERVER && echo the server lives"];
const model = new MockLanguageModelV3({
  doGenerate: commands.map((command, index) => ({
    content: [{ type: "tool-call", toolCallId: `${index}`, toolName: "shell", input: JSON.stringify({ command }) }],
    finishReason: { unified: "tool-calls", raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
    warnings: [],
  })),
});

const shell = createShellTool();
try {
  const { steps } = await generateText({
    model,
    tools: { shell },
    prompt: "Start the server.",
    stopWhen: stepCountIs(2),
  });
  for (const { input, output } of steps.flatMap((step) => step.staticToolResults)) {
    console.log(`$ ${input.command}\n${output.text}`);
  }
} finally {
  await shell.close(); // Stops the sleep.
}
