// Classifies the statements that DuckDB parses but gives no syntax tree for. Their first words decide their kind.
import { classifyPragma, classifySetting } from "./builtins.js";
import {
  type Classification,
  changesDatabase,
  changesTables,
  DEFINITIONS,
  hiddenState,
  OBJECTS,
  READ,
  STORED_OBJECTS,
  stateful,
  writesFiles,
} from "./classification.js";
import { CHANGES_ROWS, type Word, wordsOf } from "./references.js";

export const QUERY_START = /^(select|from|with|values|table|pivot\w*|unpivot|describe|desc|summarize|show|call|\()$/;
export const TRANSACTION_VERB = /^(begin|start|commit|end|rollback|abort)$/;
const IN_MEMORY = /^'(:memory:\w*)?'$/;

/** Classifies the statement alone, without the functions and views that it uses. */
export function classifyCommand(words: Word[]): Classification {
  const [verb = "", second = "", third] = words.slice(0, 3).map(({ name }) => name);
  const subject = verb.toUpperCase();
  if (QUERY_START.test(verb)) return READ;
  if (TRANSACTION_VERB.test(verb)) return stateful({ is: "transaction", verb });
  if (verb === "update" && second === "extensions" && !words.some(({ word }) => word === "set"))
    return writesFiles("UPDATE EXTENSIONS");
  if (verb === "force" && second === "install") return writesFiles("INSTALL");
  if (CHANGES_ROWS.test(verb)) return changesTables(subject);
  switch (verb) {
    case "create":
    case "drop":
      return classifyDefinition(words);
    case "alter":
      if (second === "database") return changesDatabase(subject, OBJECTS, hiddenState("shared", "settings", "alias"));
      return second === "table" ? changesTables(subject, STORED_OBJECTS) : changesTables(subject, OBJECTS, DEFINITIONS);
    case "comment":
    case "analyze":
    case "analyse":
      return changesTables(subject);
    case "vacuum":
    case "checkpoint":
    case "force":
      return changesDatabase(verb === "force" ? "CHECKPOINT" : subject);
    case "set":
    case "reset":
      return classifySet(words);
    case "pragma":
      return third === "=" ? classifySetting(second, undefined, false) : classifyPragma(second);
    case "use":
      return stateful(hiddenState("own", "settings", "search_path"));
    case "deallocate":
      return stateful(OBJECTS);
    case "detach":
      return stateful(OBJECTS, DEFINITIONS);
    case "attach":
      return classifyAttach(words);
    case "copy":
      if (second === "from") return changesDatabase("COPY FROM DATABASE", OBJECTS, DEFINITIONS);
      return outsideBrackets(words).some(({ word }) => word === "to")
        ? writesFiles("COPY TO")
        : changesTables("COPY", { is: "copy from" });
    case "load": {
      const followUps = [hiddenState("shared", "extensions"), DEFINITIONS];
      const installed = words.length === 2 && /^\w+$/.test(second);
      return installed ? stateful(...followUps) : { ...writesFiles("LOAD of a file", ...followUps), effect: "state" };
    }
    case "export":
    case "install":
      return writesFiles(subject);
    case "import":
      return writesFiles(subject, OBJECTS, DEFINITIONS);
    default:
      return writesFiles(subject, OBJECTS, DEFINITIONS, hiddenState("shared", "settings", verb));
  }
}

export function outsideBrackets(words: Word[]): Word[] {
  let depth = 0;
  return words.filter(({ word }) => {
    if (word === "(") depth++;
    if (word === ")") depth--;
    return depth === 0;
  });
}

function classifyDefinition(words: Word[]): Classification {
  const at = words.findIndex(
    ({ word }, at) => at > 0 && !/^(or|replace|local|temp(orary)?|persistent|unique|recursive)$/.test(word),
  );
  const head = words.slice(0, at).map(({ word }) => word);
  const kind = words[at]?.word ?? "";
  const subject = `${head[0]} ${kind}`.toUpperCase();
  const temporary = head.includes("temp") || head.includes("temporary");
  if (kind === "secret") {
    const stored =
      head.includes("persistent") || outsideBrackets(words).some(({ word }) => word === "in" || word === "from");
    // A plain DROP SECRET removes a persistent one too.
    const harmless = !stored && (temporary || head[0] === "create");
    return harmless ? stateful({ is: "secrets" }) : writesFiles(`${subject} without TEMPORARY`, { is: "secrets" });
  }
  if (!/^(table|view|macro|function|sequence|type|index|schema|trigger)$/.test(kind))
    return writesFiles(subject, OBJECTS, DEFINITIONS, hiddenState("shared", "settings", subject));
  const objects = temporary || words.some(({ name }) => name === "temp") ? OBJECTS : STORED_OBJECTS;
  const followUps = /^(table|sequence|type|index)$/.test(kind) ? [objects] : [OBJECTS, DEFINITIONS];
  if (kind === "trigger" || kind === "schema") return changesDatabase(subject, ...followUps);
  return temporary ? stateful(...followUps) : changesTables(subject, ...followUps);
}

function classifySet(words: Word[]): Classification {
  const [verb, second = "", third = ""] = words.slice(0, 3).map(({ name }) => name);
  if (second === "variable") return stateful(OBJECTS);
  const scope = /^(global|session|local)$/.test(second) ? second : undefined;
  const name = scope ? third : second;
  return classifySetting(name === "time" ? "timezone" : name, scope, verb === "reset");
}

/** An attached database inherits the main database's read-only mode, but an in-memory database cannot be read-only. */
export function withWritableMemory(sql: string): string {
  const words = wordsOf(sql).filter(({ word }) => word !== ";");
  const plain = words[0]?.word === "attach" && !words.some(({ word }) => word === "(");
  return plain && IN_MEMORY.test(words[pathAt(words)]?.text ?? "")
    ? `${sql.slice(0, words.at(-1)?.end)} (read_write)`
    : sql;
}

function pathAt(attach: Word[]): number {
  return attach.findIndex(({ word }) => !/^(attach|or|replace|if|not|exists|database)$/.test(word));
}

function classifyAttach(words: Word[]): Classification {
  const at = pathAt(words);
  const rest = words.slice(at + 1).map(({ word }) => word);
  const options = rest.includes("(") ? rest.slice(rest.lastIndexOf("(")).join(" ") : "";
  const inMemory = IN_MEMORY.test(words[at]?.text ?? "") && /^(as|\(|)$/.test(rest[0] ?? "");
  const modes = words.filter(({ name }) => /^(read_?only|read_?write|access_mode)$/.test(name));
  const readOnly = modes.length === 1 && /[(,] read_?only (true |1 )?[,)]/.test(options);
  const harmless = readOnly || (inMemory && !words.some(({ name }) => name === "type"));
  return harmless ? stateful(OBJECTS, DEFINITIONS) : writesFiles("ATTACH without (READ_ONLY)", OBJECTS, DEFINITIONS);
}
