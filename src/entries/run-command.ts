// The entry of the bundle of `hawser run`, which cli/run/load-bundle.ts loads.
import { run } from "../cli/run/command.js";
import type { UnsavedBytecode } from "../cli/run/load-bundle.js";
import { startBundle } from "../cli/run/start-bundle.js";

export function start(args: string[], unsaved?: UnsavedBytecode): void {
  startBundle(run, args, unsaved);
}
