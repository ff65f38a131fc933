import { checkPaths, checkSize, MAX_PATH_CHARACTERS, MAX_PATTERN_CHARACTERS } from "../core/size-limits.js";
import { shorten } from "../core/words.js";

/** Only the size of a request limits these arguments. */
const BULKY = new Set(["command", "description", "stdin", "text", "sql", "params", "prompt", "check"]);
const PATHS = new Set(["cwd", "path", "target"]);
const MAX_LIST_ENTRIES = 10_000;

/** Refuses a name, a path, a pattern or a list that is far too long to be meant. */
export function checkSizes(input: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(input)) {
    if (BULKY.has(name)) continue;
    const shown = shorten(name, 40);
    if (Array.isArray(value)) checkSize(shown, value.length, MAX_LIST_ENTRIES, "entries");
    const texts = [value].flat().filter((text) => typeof text === "string");
    if (name === "paths") checkPaths(name, texts);
    const max = PATHS.has(name) ? MAX_PATH_CHARACTERS : MAX_PATTERN_CHARACTERS;
    for (const text of texts) checkSize(shown, text.length, max, "characters");
  }
}
