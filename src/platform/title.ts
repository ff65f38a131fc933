import { eraseLastArguments } from "./linux/arguments.js";
import { unlessUnreadable } from "./linux/proc.js";
import { runtimeName } from "./runtime.js";

/**
 * Takes a subcommand's arguments, which may hold a password, out of the process list. On Node, the title replaces them.
 * Other runtimes may keep the title to themselves, so on Linux the arguments after the subcommand are erased first.
 */
export function hideArgumentsBehind(title: string): void {
  if (runtimeName() !== "node" && process.platform === "linux") {
    unlessUnreadable(() => eraseLastArguments(process.argv.slice(3).length));
  }
  process.title = title;
}
