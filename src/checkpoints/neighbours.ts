// Finds out whether other commands ran in a project beside the one that has a checkpoint.
import { ownerId } from "../core/identity.js";
import { watchRunning } from "../exec/neighbours.js";
import { inspector } from "../platform/inspector.js";
import { survey } from "../process/survey/survey.js";
import { isWithin, realPath } from "../sandbox/paths.js";
import { RunningCheckpoint } from "./store/running.js";
import type { Store } from "./store/store.js";

export class Neighbours implements Disposable {
  readonly #store: Store;
  readonly #recordsStamp: string;
  readonly #stopWatching: () => void;
  #wasSeen = false;

  constructor(store: Store, marker: string | undefined) {
    this.#store = store;
    this.#recordsStamp = store.recordsStamp();
    this.#stopWatching = watchRunning((other, cwd) => {
      this.#wasSeen ||= other !== marker && isWithin(realPath(cwd), store.project);
    });
  }

  /** Another owner's command is seen if it has a checkpoint, or if it is still running. */
  async any(ownId: string): Promise<boolean> {
    const store = this.#store;
    if (this.#wasSeen || store.recordsStamp() !== this.#recordsStamp) return true;
    if (RunningCheckpoint.all(store).some(({ id }) => id !== ownId)) return true;
    const { trees, commands } = await survey(store.home);
    const others = trees.filter(({ marker, current }) => !current && !marker.startsWith(`${ownerId()}.`));
    const pids = others
      .flatMap(({ own }) => own.map(({ pid }) => pid))
      .filter((pid) => !commands.get(pid)?.startsWith("hawser-"));
    return [...inspector.directories(pids).values()].some((folder) => isWithin(folder, store.project));
  }

  [Symbol.dispose](): void {
    this.#stopWatching();
  }
}
