import type { Socket } from "node:net";
import { Channel } from "../../core/channel.js";
import { removeFolder } from "../../core/remove.js";
import { bestEffort } from "../../core/settle.js";
import { Sweep } from "../sweep.js";
import type { WatchdogOrder, WatchedTree } from "./watchdog.js";

/** The watchdog's whole life: take orders until the control channel closes, then clean up. */
export async function watchOwner(control: Socket): Promise<void> {
  const trees = new Map<string, WatchedTree>();
  const folders = new Set<string>();
  async function stop(marker: string): Promise<void> {
    const tree = trees.get(marker);
    trees.delete(marker);
    if (tree) await new Sweep(tree).stop(tree.graceMs);
  }
  function onMessage(order: WatchdogOrder): void {
    if ("watch" in order) trees.set(order.watch.marker, order.watch);
    else if ("forget" in order) trees.delete(order.forget);
    else if ("stop" in order) void stop(order.stop);
    else folders.add(order.folder);
  }
  // A reset connection or half a line means the same as a clean end: the owner is gone.
  const { closed } = new Channel<WatchdogOrder, never>(control, { maxIncomingBytes: Infinity, onMessage });
  // On Deno, stdin emits "end" when the owner has gone, but never "close".
  await Promise.race([closed, new Promise((resolve) => control.once("end", resolve))]);
  await bestEffort("clean up after the owner", [...[...trees.keys()].map(stop), removeInOrder(folders)]);
}

/** An owner names its lock after its folder, and the lock must be the last to go. */
async function removeInOrder(paths: Iterable<string>): Promise<void> {
  for (const path of paths) await bestEffort("remove a folder of the owner's", removeFolder(path));
}
