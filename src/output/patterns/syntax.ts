// Reads the structure of a valid RegExp. The runtime's engine still decides what each character or class matches.

export type PatternNode =
  | { is: "character" | "assertion"; source: string }
  | { is: "reference" }
  | { is: "look"; body: PatternNode }
  | { is: "sequence" | "choice"; parts: PatternNode[] }
  | { is: "repeat"; body: PatternNode; min: number; max: number };

const MAX_PARSED_CHARACTERS = 2000;
const TOKEN =
  /\((?:\?(?:[:=!]|<[=!]|<[^>]+>))?|\[(?:\\.|[^\\\]])*\]|\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|c[a-zA-Z]|\d+|.)|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gs;
/** Modifiers, named references, properties and some escapes change their meaning with the flags or the runtime. */
const UNREAD = /\(\?[^:=!<]|\\(?:[kpP]|u\{|c(?![a-zA-Z]))/;
const QUANTIFIER = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})/;

/** Returns `undefined` for a pattern that is very long, or that has syntax which this file does not read. */
export function parsePattern({ source, flags }: RegExp): PatternNode | undefined {
  if (source.length > MAX_PARSED_CHARACTERS || flags.includes("v") || UNREAD.test(source)) return undefined;
  return readChoice((source.match(TOKEN) ?? []).reverse());
}

/** Returns the longest run of plain ASCII characters that every match must contain, if case is not ignored. */
export function requiredText(node: PatternNode): string {
  if (node.is !== "sequence") return "";
  let longest = "";
  let run = "";
  for (const part of node.parts) {
    const isPlain = part.is === "character" && /^(?:(?!\.)[ -~]|\\[ -/:-@[-`{-~])$/.test(part.source);
    run = isPlain ? run + part.source.slice(-1) : "";
    const found = isPlain ? run : requiredText(part);
    if (found.length > longest.length) longest = found;
  }
  return longest;
}

/** Takes tokens from the end of `tokens`, up to and including the bracket that closes the group. */
function readChoice(tokens: string[]): PatternNode {
  let parts: PatternNode[] = [];
  const first: PatternNode = { is: "sequence", parts };
  const branches = [first];
  for (let token = tokens.pop(); token !== undefined && token !== ")"; token = tokens.pop()) {
    const quantifier = QUANTIFIER.exec(token);
    if (token === "|") {
      parts = [];
      branches.push({ is: "sequence", parts });
    } else if (quantifier) parts.push({ is: "repeat", body: parts.pop() as PatternNode, ...countsOf(quantifier) });
    else parts.push(readAtom(token, tokens));
  }
  return branches.length === 1 ? first : { is: "choice", parts: branches };
}

function readAtom(source: string, tokens: string[]): PatternNode {
  if (/^\(\?<?[=!]/.test(source)) return { is: "look", body: readChoice(tokens) };
  if (source.startsWith("(")) return readChoice(tokens);
  if (/^\\\d/.test(source)) return { is: "reference" };
  return { is: /^(?:[$^]|\\[bB])$/.test(source) ? "assertion" : "character", source };
}

function countsOf([sign, least, comma, most]: RegExpExecArray): { min: number; max: number } {
  if (least === undefined) return { min: sign === "+" ? 1 : 0, max: sign === "?" ? 1 : Infinity };
  return { min: Number(least), max: comma ? Number(most || Infinity) : Number(least) };
}
