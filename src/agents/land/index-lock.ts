// Git's lock on a checkout's index. It keeps `git commit`, `git switch` and the like away during a landing's last step.
import { existsSync, promises as fs } from "node:fs";
import { dirname, join } from "node:path";
import { polling } from "../../core/async.js";
import { errnoOf, ignoreErrno } from "../../core/errors.js";
import { readPlainFile, writeNewFile } from "../../git/sandbox/plain-file.js";
import type { LandJournal } from "./journal.js";
import { notLanded } from "./refusal.js";
import type { UserCheckout } from "./target.js";

const LOCK_WAIT_MS = 10_000;
const PAUSE_MS = 25;
const HOLDER = "hawser agent land: ";

export class IndexLock {
  readonly #file: string;
  readonly #draft: string;
  /** The lock names its landing, so that a recovery never removes the lock of another git. */
  readonly #text: string;

  constructor(journal: LandJournal, { gitDir }: UserCheckout) {
    this.#file = join(gitDir, "index.lock");
    this.#draft = join(gitDir, `${journal.name}.draft`);
    this.#text = `${HOLDER}${journal.folder}`;
  }

  /** Waits until nobody holds the lock, without taking it. */
  async awaitFree(): Promise<void> {
    for await (const _ of polling(LOCK_WAIT_MS, PAUSE_MS)) if (!existsSync(this.#file)) return;
    throw await this.#busy();
  }

  async take(): Promise<void> {
    await writeNewFile(this.#draft, this.#text);
    for await (const _ of polling(LOCK_WAIT_MS, PAUSE_MS)) {
      try {
        // A link gives the lock its text from the first moment. Some file systems have no links.
        return await fs.link(this.#draft, this.#file).catch(() => fs.writeFile(this.#file, this.#text, { flag: "wx" }));
      } catch (error) {
        if (errnoOf(error) !== "EEXIST") throw error;
      }
    }
    throw await this.#busy();
  }

  async isOurs(): Promise<boolean> {
    return (await this.#read()) === this.#text;
  }

  async release(): Promise<void> {
    await fs.rm(this.#draft, { force: true });
    if (await this.isOurs()) await fs.rm(this.#file);
  }

  /**
   * Returns "" if the lock is missing, or is not a plain file that we may read. Any other failure rejects, because the
   * lock may still be ours.
   */
  async #read(): Promise<string> {
    const notOurs = ignoreErrno("ENOENT", "ENOTDIR", "EACCES", "ELOOP", "EISDIR", "ENXIO", "EAGAIN");
    return (await readPlainFile(this.#file, "utf8").catch(notOurs)) ?? "";
  }

  async #busy(): Promise<Error> {
    const text = await this.#read();
    const advice = text.startsWith(HOLDER)
      ? `An interrupted landing holds it. Run \`hawser reconcile\` for the state folder ${dirname(dirname(text.slice(HOLDER.length)))}.`
      : "Wait for the git command that holds it. If none is running, remove the file.";
    return notLanded("LAND_REFUSED", `the index is locked by ${this.#file}. ${advice}`, {
      path: this.#file,
      errno: "EBUSY",
    });
  }
}
