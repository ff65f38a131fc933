// Parses the YAML files that users write. Any text in them may be a secret, so an error gives the line and quotes nothing.
import type * as Yaml from "yaml";
import { HawserError } from "./errors.js";

export const QUOTE_ADVICE = "Put a value in single quotes if it begins with punctuation, or holds a colon and a space.";
const INVALID = `this is not valid YAML. Check the indentation. ${QUOTE_ADVICE}`;
/** These replace the parser's own messages, which quote the file. */
const PROBLEMS: Partial<Record<Yaml.ErrorCode, string>> = {
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs.",
  MULTIPLE_DOCS: "a second YAML document begins here, and there can be only one.",
};

export interface YamlFile {
  document: Yaml.Document.Parsed;
  /** Names the file and the line of a character offset. */
  where(offset: number): string;
  refusal(offset: number, problem: string): HawserError;
}

/** Every scalar stays text, so that `ref: 1.10` and the password 0123 are as typed. The caller loads the parser. */
export function parseYaml(yaml: typeof Yaml, text: string, path: string, { merge = false } = {}): YamlFile {
  const lines = new yaml.LineCounter();
  // The parser's own check for repeated keys compares each key with all before it.
  const options = { schema: "failsafe", merge, uniqueKeys: false, lineCounter: lines, prettyErrors: false };
  const document = yaml.parseDocument(text.replace(/\r\n?/g, "\n"), options);
  const where = (offset: number) => `${path}, line ${Math.max(lines.linePos(offset).line, 1)}`;
  const refusal = (offset: number, problem: string) =>
    new HawserError("INVALID_OPTION", `${where(offset)}: ${problem}`, { path });

  const [error] = document.errors;
  if (error) throw refusal(error.pos[0], PROBLEMS[error.code] ?? INVALID);
  const anchors = new Set<string | undefined>();
  yaml.visit(document, {
    // `run: ! grep x` would silently lose its `!`, and the password `!secret` would become empty.
    Node(_, node) {
      const at = node.range?.[0] ?? 0;
      if (node.tag) throw refusal(at, "YAML reads a leading ! as a tag. Put the value in single quotes.");
      const keys = new Set<unknown>();
      for (const { key } of yaml.isMap(node) ? node.items : []) {
        if (!yaml.isScalar(key)) continue;
        if (keys.has(key.value)) throw refusal(key.range?.[0] ?? at, "this key is there twice.");
        keys.add(key.value);
      }
      if (!yaml.isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source))
        throw refusal(
          at,
          "YAML reads a leading * as an alias, but the file has no such anchor. Put the value in single quotes.",
        );
    },
  });
  return { document, where, refusal };
}
