// All of `hawser run`, for cli/load-run.ts.
import { Interrupts } from "../cli/interrupts.js";
import { main } from "../cli/main.js";
import { runCommand } from "../cli/run.js";
import { setRemoteHooks } from "../exec/remote.js";

setRemoteHooks(() => import("./remote-hooks.js"));

export function start(args: string[]): void {
  void main(runCommand, args, new Interrupts()).then(process.exit);
}
