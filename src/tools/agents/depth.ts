// How many agents stand between this process and the person. The count is a variable of each agent that the tools start.
import { processTable } from "../../process/table.js";

export const DEPTH_VARIABLE = "HAWSER_AGENT_DEPTH";
const MAX_ANCESTORS = 1000;

export interface AgentDepth {
  /** This is 0 in a server that no agent of these tools has above it. */
  depth: number;
  /** The lowest limit of the servers above this one, if there are any. */
  maxDepth: number | undefined;
}

export const depthValue = (depth: number, maxDepth: number): string => `${depth}/${maxDepth}`;

/** An MCP client gives its servers only a few of its variables, so the ancestors of this process are asked too. */
export async function inheritedDepth(): Promise<AgentDepth> {
  const ancestors: number[] = [];
  for (let pid = process.ppid; pid > 1 && ancestors.length < MAX_ANCESTORS; ) {
    ancestors.push(pid);
    pid = (await processTable.read([pid]))[0]?.parent ?? 0;
  }
  const inherited = ancestors.length > 0 ? await processTable.variables(ancestors, [DEPTH_VARIABLE]) : [];
  const values = [process.env[DEPTH_VARIABLE], ...[...inherited.values()].flat()];
  const found = values.flatMap((value) => {
    const [, depth, maxDepth] = /^(\d+)\/(\d+)$/.exec(value ?? "") ?? [];
    return depth ? { depth: Number(depth), maxDepth: Number(maxDepth) } : [];
  });
  if (found.length === 0) return { depth: 0, maxDepth: undefined };
  return {
    depth: Math.max(...found.map(({ depth }) => depth)),
    maxDepth: Math.min(...found.map(({ maxDepth }) => maxDepth)),
  };
}
