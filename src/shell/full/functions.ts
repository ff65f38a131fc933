// Reads the functions that bash reports, and those that it inherits.
import type { StateEntry } from "./entry.js";
import { corrected } from "./misprints.js";
import { bytesOf, evaluated, word } from "./quoting.js";

/** How the versions of bash, Apple's among them, name an exported function in the environment. */
const INHERITED = /^(?:BASH_FUNC_(.+?)(?:%%|\(\))|__BASH_FUNC<(.+?)>\(\))=\(\) /;

/** `names` is the output of `declare -F`, and `bodies` that of `declare -f`. Returns the reason if they do not fit. */
export function parseFunctions(names: string, bodies: string): StateEntry[] | string {
  const entries: StateEntry[] = [];
  let rest = `\n${bodies}`;
  // Both lists have the same order, so each function is the end of what the later ones leave.
  for (const [line, attributes = "", name = ""] of [...names.matchAll(/^declare -f(\w*) ([^\n]+)$/gm)].reverse()) {
    const header = `${name} () \n{ `;
    const start = lastHeader(rest, header);
    if (start < 0) return "the command's functions could not be read";
    let body = rest.slice(rest.indexOf(header, start) + name.length);
    if (attributes && body.endsWith(`\n${line}\n`)) body = body.slice(0, -line.length - 1);
    rest = rest.slice(0, start + 1);
    // The wrapper cannot work without this builtin.
    if (name !== "builtin") entries.push(functionEntry(name, attributes, body));
  }
  return rest === "\n" ? entries : "the command's functions could not be read";
}

/** Returns the index of the newline before the header. Bash writes `function` before a name that is a reserved word. */
function lastHeader(text: string, header: string): number {
  for (let at = text.lastIndexOf(header); at > 0; at = text.lastIndexOf(header, at - 1)) {
    if (text[at - 1] === "\n") return at - 1;
    if (text.endsWith("\nfunction ", at)) return at - "\nfunction ".length;
  }
  return -1;
}

function functionEntry(name: string, attributes: string, body: string): StateEntry {
  const code = () => {
    const source = corrected(body);
    let definition = evaluated(source === undefined ? standIn(name) : `function ${name}${source}`);
    if (body.includes("<<")) definition = `${definition} 2>/dev/null || ${evaluated(standIn(name))}`;
    return attributes ? `${definition}; \\builtin declare -f${attributes} -- ${word(name)}` : definition;
  };
  return { kind: "function", name, text: attributes + body, code };
}

/** Takes the place of a function that bash cannot read back, so that the failure shows at a call and names its cause. */
function standIn(name: string): string {
  const message = `${name}: this function did not last, because bash misprints its here-document. Define it in the command that calls it.`;
  return `function ${name} { \\builtin printf '%s\\n' ${word(message)} >&2; \\builtin return 127; }`;
}

export function isExported({ text = "" }: Pick<StateEntry, "text">): boolean {
  return /^\w*x/.test(text);
}

/** Maps each function in an environment to the name of its variable, and to what `withoutLayout` makes of its entry. */
export function inheritedFunctions(env: readonly string[]): Map<string, { variable: string; text: string }> {
  const functions = new Map<string, { variable: string; text: string }>();
  for (const entry of env) {
    const match = INHERITED.exec(entry);
    if (!match) continue;
    const [, name, applesName] = match;
    const [variable = "", body = ""] = entry.split(/=(.*)/s, 2);
    functions.set(bytesOf(name ?? applesName ?? ""), { variable, text: withoutLayout(`x${bytesOf(body)}`) });
  }
  return functions;
}

/** Bash lays a function out differently in the environment. */
export function withoutLayout(text: string): string {
  return text.replace(/[ \t\n;]+/g, "");
}
