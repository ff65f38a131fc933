// Turns a pattern into an automaton, which finds the first match in linear time. `thread.ts` has the code that runs it.
import type { PatternNode } from "./syntax.js";

const MAX_NODES = 4000;

/** A state that has `source` passes only where that matches. State 0 means that the whole pattern has matched. */
interface AutomatonState {
  source?: string;
  /** Whether the state takes a character from the text. */
  takes?: boolean;
  next: number[];
}

export interface Automaton {
  states: AutomatonState[];
  start: number;
}

/** Returns `undefined` for a pattern that is too large, or has references, look-around or the flag `u`. */
export function automatonOf(root: PatternNode, flags: string): Automaton | undefined {
  const states: AutomatonState[] = [{ next: [] }];
  const add = (state: AutomatonState) => states.push(state) - 1;
  let nodesLeft = flags.includes("u") ? -1 : MAX_NODES;
  /** Returns the state at which `node` begins. After `node`, the automaton goes on at `next`. */
  function build(node: PatternNode, next: number): number {
    if (node.is === "look" || node.is === "reference") nodesLeft = 0;
    if (--nodesLeft < 0) return next;
    switch (node.is) {
      case "character":
      case "assertion":
        return add({ source: node.source, takes: node.is === "character", next: [next] });
      case "sequence":
        return node.parts.reduceRight((after, part) => build(part, after), next);
      case "choice":
        return add({ next: node.parts.map((part) => build(part, next)) });
      case "repeat": {
        let start = next;
        if (node.max === Infinity) {
          const loop = { next: [next] };
          start = add(loop);
          loop.next.push(build(node.body, start));
        } else {
          for (let round = node.min; round < node.max && nodesLeft >= 0; round++)
            start = add({ next: [next, build(node.body, start)] });
        }
        for (let round = 0; round < node.min && nodesLeft >= 0; round++) start = build(node.body, start);
        return start;
      }
      default:
        return next;
    }
  }
  const start = build(root, 0);
  return nodesLeft < 0 ? undefined : { states, start };
}
