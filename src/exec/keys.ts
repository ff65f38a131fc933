import { HawserError } from "../core/errors.js";
import { checkSize } from "../core/size-limits.js";

const MAX_NAME_CHARACTERS = 4096;

/** The bytes that xterm sends for each key. */
const KEYS = new Map(
  Object.entries({
    enter: "\r",
    tab: "\t",
    "shift-tab": "\x1b[Z",
    space: " ",
    escape: "\x1b",
    backspace: "\x7f",
    insert: "\x1b[2~",
    delete: "\x1b[3~",
    "page-up": "\x1b[5~",
    "page-down": "\x1b[6~",
    ...Object.fromEntries([..."PQRS"].map((letter, index) => [`f${index + 1}`, `\x1bO${letter}`])),
    ...Object.fromEntries([15, 17, 18, 19, 20, 21, 23, 24].map((code, index) => [`f${index + 5}`, `\x1b[${code}~`])),
  }),
);
const CURSOR_KEYS = new Map(Object.entries({ up: "A", down: "B", right: "C", left: "D", home: "H", end: "F" }));

export function keySequence(key: string, applicationKeys: boolean): string {
  checkSize("The name of a key", `${key}`.length, MAX_NAME_CHARACTERS, "characters");
  if ([...`${key}`].length === 1) return key;
  const name = `${key}`.toLowerCase().replace(/^(ctrl|alt|shift|page)[+_ ]?(?!-)/, "$1-");
  const cursorKey = CURSOR_KEYS.get(name);
  if (cursorKey) return `\x1b${applicationKeys ? "O" : "["}${cursorKey}`;
  if (/^ctrl-[a-z@[\\\]^_]$/.test(name)) return String.fromCharCode(name.charCodeAt(5) & 0x1f);
  if (/^alt-.$/u.test(name)) return `\x1b${key.at(-1)}`;
  const sequence = KEYS.get(name === "esc" ? "escape" : name);
  if (sequence) return sequence;
  const known = [...CURSOR_KEYS.keys(), ...KEYS.keys()].filter((other) => !/^f\d/.test(other)).join(", ");
  const message = `Unknown key ${JSON.stringify(key)}. Use one character, ctrl-X, alt-X, f1 to f12, ${known}.`;
  throw new HawserError("INVALID_OPTION", message);
}
