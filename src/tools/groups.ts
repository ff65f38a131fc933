// The groups of tools that `--tools` and the option `tools` choose from.
import { invalidInput } from "./parameters.js";
import type { ToolGroup } from "./types.js";

export const TOOL_GROUPS = ["shell", "sql", "agents"] as const satisfies ToolGroup[];
/** A new group is not added here, because a released configuration must keep its tools. */
export const DEFAULT_GROUPS: readonly ToolGroup[] = ["shell", "sql"];

/** `option` is the flag or field in which the user gave `names`. */
export function checkedGroups(option: string, names: unknown): ToolGroup[] {
  const choices = `${option} takes a list of one or more of: ${TOOL_GROUPS.join(", ")}`;
  if (!Array.isArray(names) || names.length === 0) throw invalidInput(`${choices}.`);
  const unknown = names.findIndex((name) => !TOOL_GROUPS.includes(name));
  if (unknown >= 0) throw invalidInput(`${choices}. There is no group ${JSON.stringify(names[unknown])}.`);
  return TOOL_GROUPS.filter((group) => names.includes(group));
}

/** Refuses an option that only a missing group would obey. `needs` lists the options of each group. */
export function refuseUnusedOptions(
  { groups, setBy }: { groups: readonly ToolGroup[]; setBy: "flag" | "field" },
  needs: Record<ToolGroup, readonly string[]>,
  given: object,
): void {
  const prefix = setBy === "flag" ? "--" : "";
  for (const group of TOOL_GROUPS.filter((group) => !groups.includes(group))) {
    const isUnused = (name: string) =>
      needs[group].includes(name) && !groups.some((other) => needs[other].includes(name));
    const [name] = Object.entries(given).find(([name, value]) => value && isUnused(name)) ?? [];
    if (name === undefined) continue;
    const problem = `${prefix}${name} applies only to the ${group} tools, which ${prefix}tools leaves out.`;
    throw invalidInput(`${problem} Remove it, or add ${group} to ${prefix}tools.`);
  }
}
