// Gives an upper bound on the steps that a backtracking engine takes for a search.
import type { PatternNode } from "./syntax.js";

interface Effort {
  /** The steps that it takes to try every way of matching at one position. */
  steps: number;
  /** In how many ways the node can match. Whatever follows the node is tried once for each. */
  ways: number;
}

const withinLine = new WeakMap<PatternNode, boolean>();

/** The bound for `length` characters of text, in which no line is longer than `lineLength`. */
export function mostSteps(root: PatternNode, flags: string, length: number, lineLength: number): number {
  function effortOf(node: PatternNode): Effort {
    switch (node.is) {
      case "reference":
        return { steps: length + 1, ways: 1 };
      case "look":
        return { steps: effortOf(node.body).steps + 1, ways: 1 };
      case "choice":
        return node.parts.map(effortOf).reduce((a, b) => ({ steps: a.steps + b.steps + 1, ways: a.ways + b.ways }));
      case "sequence":
        return node.parts
          .map(effortOf)
          .reduce((a, b) => ({ steps: a.steps + a.ways * b.steps, ways: a.ways * b.ways }), { steps: 1, ways: 1 });
      case "repeat": {
        const body = effortOf(node.body);
        const rounds = Math.min(node.max, node.min + (staysInLine(node.body, flags) ? lineLength : length));
        const paths = body.ways ** rounds;
        return { steps: (rounds + 1) * paths * body.steps, ways: (rounds - node.min + 1) * paths };
      }
      default:
        return { steps: 1, ways: 1 };
    }
  }
  // A count that is too large for a number gives NaN.
  return (length + 1) * effortOf(root).steps || Infinity;
}

export function longestLine(text: string): number {
  let longest = 0;
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = text.indexOf("\n", start) + 1 || text.length;
    longest = Math.max(longest, end - start);
  }
  return longest;
}

function staysInLine(node: PatternNode, flags: string): boolean {
  if (node.is !== "character") return false;
  // The flag `u` is left out, because it changes nothing about a line feed.
  const stays = withinLine.get(node) ?? !new RegExp(node.source, flags.replace(/[^s]/g, "")).test("\n");
  withinLine.set(node, stays);
  return stays;
}
