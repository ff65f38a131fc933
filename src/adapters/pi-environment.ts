import type { Env } from "../exec/types.js";
import { quietEnv } from "../shell/quiet.js";
import { envChanges } from "./env-changes.js";
import type { ToolShell } from "./tool-shell.js";

const PREPEND = '[[ :$PATH: == *:"$HAWSER_FOLDERS":* ]] || export PATH=$HAWSER_FOLDERS:$PATH';
const PREPEND_TIMEOUT_MS = 10_000;

/** Reduces the whole environment that pi passes with each call to its changes, so that it undoes no `export`. */
export class PiEnvironment {
  readonly #tool: ToolShell;
  /** The PATH that pi usually passes. It is set once pi's folders have been added to the shell's PATH. */
  #usualPath: string | undefined;

  constructor(tool: ToolShell) {
    this.#tool = tool;
  }

  async changesFor(whole: Env, signal: AbortSignal | undefined): Promise<Env> {
    const changes = { ...envChanges(process.env, whole) };
    // If a hook removes a variable such as EDITOR, the shell's own value must stay, or the system's editor would open.
    for (const name of Object.keys(quietEnv())) if (changes[name] === undefined) delete changes[name];
    if (changes.PATH !== undefined) {
      this.#usualPath ??= await this.#addFoldersToShell(changes.PATH, signal);
      if (changes.PATH === this.#usualPath) delete changes.PATH;
    }
    return changes;
  }

  /** pi prepends a folder to this process's PATH. Passing that PATH with each call would hide an activated venv. */
  async #addFoldersToShell(path: string, signal: AbortSignal | undefined): Promise<string | undefined> {
    const inherited = `:${process.env.PATH}`;
    if (!path.endsWith(inherited)) return undefined;
    const env = { HAWSER_FOLDERS: path.slice(0, -inherited.length) };
    // The script is hawser's own. It would change nothing if it had fewer rights than its shell.
    const options = { cwd: "/", env, signal, timeoutMs: PREPEND_TIMEOUT_MS, sandbox: undefined, wrap: undefined };
    await using result = await this.#tool.run(PREPEND, { ...options, checkpoint: false });
    return result.shell?.stateCaptured ? path : undefined;
  }
}
