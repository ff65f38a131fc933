// An agent that has no session to resume learns of an attempt's earlier runs from their prompts.
import { redactText } from "../output/redact.js";

const MAX_FIRST_CHARACTERS = 32_000;
const MAX_LATER_CHARACTERS = 4000;
const MAX_LATER_PROMPTS = 4;

/** Returns the prompts to store: the first, which states the task, and the latest few. */
export function addPrompt(earlier: readonly string[], prompt: string, secrets: readonly string[]): string[] {
  const start = prompt.slice(0, earlier.length === 0 ? MAX_FIRST_CHARACTERS : MAX_LATER_CHARACTERS).toWellFormed();
  const isCut = start.length < prompt.length;
  const all = [...earlier, redactText(start, secrets, isCut) + (isCut ? "\n[The rest was not kept.]" : "")];
  return [...all.slice(0, 1), ...all.slice(1).slice(-MAX_LATER_PROMPTS)];
}

export function withEarlierPrompts(earlier: readonly string[], prompt: string): string {
  if (earlier.length === 0) return prompt;
  return [
    "You have worked in this folder before, and the files hold that work. For context, these were your instructions then:",
    ...earlier.map((text) => `<earlier-prompt>\n${text}\n</earlier-prompt>`),
    "This is your task now:",
    prompt,
  ].join("\n\n");
}
