// The words that `hawser undo` and `hawser changes` share.
import { shorten } from "../../core/words.js";
import { escapeControls } from "../../output/clean.js";
import { say } from "../io/print.js";

const MAX_COMMAND_SHOWN = 120;

/** Returns a command as one short line that is safe to print. */
export function commandLine(command: string): string {
  return escapeControls(shorten(command.trim().replace(/\s+/g, " "), MAX_COMMAND_SHOWN));
}

export function sayAll(notes: readonly { message: string }[]): void {
  for (const { message } of notes) say(escapeControls(message));
}
