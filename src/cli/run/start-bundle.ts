import { bestEffort } from "../../core/settle.js";
import { store } from "../../programs/cache.js";
import { Interrupts } from "../interrupts.js";
import { main } from "../main.js";
import type { Subcommand } from "../subcommand.js";
import type { UnsavedBytecode } from "./load-bundle.js";

/** Runs the one subcommand of a bundle, saves the bundle's bytecode if the cache lacks it, and exits. */
export function startBundle(command: Subcommand, args: string[], unsaved: UnsavedBytecode | undefined): void {
  void main(command, args, new Interrupts()).then(async (code) => {
    // After the help or a failure, V8 may have compiled little of what a command needs.
    if (unsaved && code === 0 && !args.some((arg) => arg === "--help" || arg === "-h")) {
      await bestEffort("save the bytecode", store(unsaved.name, unsaved.file, unsaved.make));
    }
    process.exit(code);
  });
}
