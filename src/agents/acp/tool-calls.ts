// An ACP agent describes a tool call in several updates, each of which has only the fields that changed.
import { type AgentJson, asArray, asObject, asText, textsOf } from "../json.js";
import { TOOL_NAMES, type ToolUse } from "./rules.js";

const MAX_CALLS = 1000;
const MAX_CHARACTERS = 32 * 1024 * 1024;
/** The protocol leaves the input's form to each agent. These are the usual names of its fields that hold a path. */
const PATH_FIELD = /(path|paths|^file|^filename|^source|^destination)$/i;

export interface ReportedCall extends ToolUse {
  id: string;
  title: string;
  input: unknown;
  output: string;
  wasAsked: boolean;
  /** The latest event that was reported for the call. */
  reported: "nothing" | "tool" | "tool-result";
  characters: number;
}

/** The latest tool calls of a turn. */
export class ToolCalls {
  readonly #calls = new Map<string, ReportedCall>();
  #characters = 0;

  get all(): ReportedCall[] {
    return [...this.#calls.values()];
  }

  /** A path from an earlier update is kept, so that a later update cannot hide it from the permissions. */
  merge(update: AgentJson): ReportedCall {
    const id = asText(update.toolCallId);
    const known = this.#calls.get(id);
    const isIdReused = known?.reported === "tool-result" && update.sessionUpdate !== "tool_call_update";
    const earlier = isIdReused ? undefined : known;
    const kind = update.kind === "execute" ? "shell" : asText(update.kind);
    const input = update.rawInput ?? earlier?.input ?? null;
    const output = outputOf(update) || (earlier?.output ?? "");
    const earlierSize = earlier ? earlier.characters - earlier.output.length : 0;
    const call: ReportedCall = {
      id,
      name: TOOL_NAMES.includes(kind) ? kind : kind ? "other" : (earlier?.name ?? "other"),
      title: asText(update.title) || (earlier?.title ?? ""),
      command: commandOf(asObject(input)),
      paths: [...new Set([...(earlier?.paths ?? []), ...pathsOf(update)])],
      input,
      output,
      wasAsked: earlier?.wasAsked ?? false,
      reported: earlier?.reported ?? "nothing",
      characters: earlierSize + sizeOf(update) + output.length,
    };
    this.#forget(id);
    this.#calls.set(id, call);
    this.#characters += call.characters;
    for (const oldest of this.#calls.keys()) {
      if (this.#calls.size <= MAX_CALLS && this.#characters <= MAX_CHARACTERS) break;
      this.#forget(oldest);
    }
    return call;
  }

  #forget(id: string): void {
    this.#characters -= this.#calls.get(id)?.characters ?? 0;
    this.#calls.delete(id);
  }
}

export function summaryOf({ name, command, paths, title }: ReportedCall): string {
  if (name === "shell") return command || title;
  return ["read", "edit", "delete", "move"].includes(name) ? paths.join(", ") || title : title;
}

/** The size of all but the output. Input that is nested too deeply to measure is not kept. */
function sizeOf({ toolCallId, title, rawInput, locations, content }: AgentJson): number {
  try {
    return JSON.stringify([toolCallId, title, rawInput, locations, textsOf(content, "path")]).length;
  } catch {
    return MAX_CHARACTERS + 1;
  }
}

function commandOf({ command, cmd }: AgentJson): string {
  return [command ?? cmd].flat().map(asText).join(" ").trim();
}

function pathsOf({ locations, content, rawInput }: AgentJson): string[] {
  const inInput = Object.entries(asObject(rawInput)).flatMap(([name, value]) => (PATH_FIELD.test(name) ? value : []));
  return [...textsOf(locations, "path"), ...textsOf(content, "path"), ...inInput.map(asText)].filter(Boolean);
}

function outputOf({ content, rawOutput }: AgentJson): string {
  const texts = asArray(content).map((item) => asText(asObject(asObject(item).content).text));
  return texts.filter(Boolean).join("\n") || asText(rawOutput) || asText(asObject(rawOutput).output);
}
