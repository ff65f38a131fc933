// Compiling would be a third of the time of `hawser run true`, so the first run saves the bytecode in the cache.
import { readFileSync } from "node:fs";
import { Script } from "node:vm";
import { runtimeName, runtimeVersion } from "../../platform/runtime.js";
import { nativeTarget } from "../../platform/system.js";
import { readCached } from "../../programs/cache-folder.js";
import { BUILD_ID } from "../../programs/embedded.js";

/** Bytecode that the cache lacks. It is made after the command has run, when V8 has compiled all that a command needs. */
export interface UnsavedBytecode {
  name: string;
  file: string;
  make(): Buffer;
}

type Bundle = (load: NodeJS.Require, filename: string) => { start(args: string[], unsaved?: UnsavedBytecode): void };

/** Runs the bundle of `hawser run`, for a CommonJS file in dist/lib. */
export function loadRun(load: NodeJS.Require, args: string[]): void {
  // Checkpoints have a bundle of their own, so that a plain run reads none of their code.
  loadBundle(args.some((arg) => arg.startsWith("--checkpoint")) ? "run-checkpoint" : "run", load, args);
}

export function loadBundle(bundle: `run${string}`, load: NodeJS.Require, args: string[]): void {
  const filename = `${__dirname}/${bundle}.cjs`;
  const [name, file] = [`bytecode-${BUILD_ID}`, `${runtimeVersion()}-${nativeTarget()}${bundle.slice("run".length)}`];
  const usesBytecode = runtimeName() === "node";
  const cachedData = usesBytecode ? readCached(name, file) : undefined;
  // The build has made the file pure ASCII.
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
  const isSaved = !usesBytecode || (cachedData !== undefined && !script.cachedDataRejected);
  const { start } = (script.runInThisContext() as Bundle)(load, filename);
  start(args, isSaved ? undefined : { name, file, make: () => script.createCachedData() });
}
