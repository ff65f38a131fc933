import type { Env } from "../exec/types.js";
import { QUIET_ENV } from "../shell/quiet.js";
import { envChanges } from "./env-changes.js";
import type { ToolShell } from "./tool-shell.js";

const PREPEND = '[[ :$PATH: == *:"$HAWSER_FOLDERS":* ]] || export PATH=$HAWSER_FOLDERS:$PATH';
const PREPEND_TIMEOUT_MS = 10_000;

/** pi passes a whole environment with each call. Passed on whole, it would undo every `export`. */
export class PiEnvironment {
  readonly #tool: ToolShell;
  /** pi's usual PATH, once the shell has the folders that it adds. */
  #takenPath: string | undefined;

  constructor(tool: ToolShell) {
    this.#tool = tool;
  }

  async changesFor(whole: Env, signal: AbortSignal | undefined): Promise<Env> {
    const changes = { ...envChanges(process.env, whole) };
    // A hook that withholds the user's editor has not asked for the system's.
    for (const name of Object.keys(QUIET_ENV)) if (changes[name] === undefined) delete changes[name];
    if (changes.PATH !== undefined) {
      this.#takenPath ??= await this.#takePath(changes.PATH, signal);
      if (changes.PATH === this.#takenPath) delete changes.PATH;
    }
    return changes;
  }

  /** pi puts a folder before the owner's PATH. As a call's own, that PATH would hide an activated venv. */
  async #takePath(path: string, signal: AbortSignal | undefined): Promise<string | undefined> {
    const inherited = `:${process.env.PATH}`;
    if (!path.endsWith(inherited)) return undefined;
    const env = { HAWSER_FOLDERS: path.slice(0, -inherited.length) };
    await using result = await this.#tool.run(PREPEND, { cwd: "/", env, signal, timeoutMs: PREPEND_TIMEOUT_MS });
    return result.shell?.stateCaptured ? path : undefined;
  }
}
