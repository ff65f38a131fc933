import { promises as fs } from "node:fs";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { Sweep } from "../sweep.js";
import type { WatchdogOrder, WatchedTree } from "./watchdog.js";

/** The watchdog's whole life: take orders until the lifeline closes, then clean up. */
export async function watchOwner(lifeline: Readable): Promise<void> {
  const trees = new Map<string, WatchedTree>();
  const folders = new Set<string>();
  try {
    for await (const line of createInterface({ input: lifeline })) {
      const order = JSON.parse(line) as WatchdogOrder;
      if ("watch" in order) trees.set(order.watch.marker, order.watch);
      else if ("forget" in order) trees.delete(order.forget);
      else folders.add(order.folder);
    }
  } finally {
    // A reset connection or half a line means the same as a clean end: the owner is gone.
    await Promise.allSettled([
      ...[...trees.values()].map((tree) => new Sweep(tree).stop(tree.graceMs)),
      ...[...folders].map((folder) => fs.rm(folder, { recursive: true, force: true })),
    ]);
  }
}
