// The entry of the bundle of `hawser agent --detach`, which cli/run/load-bundle.ts loads.
import { agent } from "../cli/agent/command.js";
import type { UnsavedBytecode } from "../cli/run/load-bundle.js";
import { startBundle } from "../cli/run/start-bundle.js";

export function start(args: string[], unsaved?: UnsavedBytecode): void {
  startBundle(agent, args, unsaved);
}
