import { type ByteString, textOf } from "../../../files/names.js";
import { mayHoldAny, type Stat, statOf } from "../../../files/walk.js";
import { OutputPatterns } from "./outputs.js";
import type { WorkspaceScan } from "./scanner.js";

/** Detects changes to the ignored files that no `outputs` names, so that a rebuild can report what it lacks. */
export class IgnoredChanges {
  readonly #root: string;
  readonly #installed: ByteString[];
  readonly #sinceMs: number;
  /** A folder that is known to have changed is not walked again. */
  readonly #changed = new Set<ByteString>();

  /** `scan` shows the workspace as it was built, and `sinceMs` is the file system's time just after the build. */
  constructor(root: string, scan: WorkspaceScan, sinceMs: number) {
    this.#root = root;
    this.#installed = [...scan.listing.ignored.keys()];
    this.#sinceMs = sinceMs;
  }

  /** Resolves to at most `limit` of the topmost ignored paths that steps have made, changed or removed. */
  async find({ listing, outputPaths }: WorkspaceScan, limit: number): Promise<string[]> {
    const outputs = new OutputPatterns(outputPaths);
    const found = this.#installed.filter((path) => !outputs.covers(path) && !statOf(this.#root, path));
    for (const [path, stat] of listing.ignored) {
      if (found.length >= limit) break;
      if (this.#changed.has(path) || (await this.#hasChanged(path, stat))) found.push(path);
    }
    for (const path of found) this.#changed.add(path);
    return found.slice(0, limit).map(textOf);
  }

  async #hasChanged(path: ByteString, stat: Stat): Promise<boolean> {
    // Package managers link files from a shared store, and each new link elsewhere changes the ctime.
    const isNew = ({ kind, nlink, ctimeMs, mtimeMs }: Stat) =>
      (kind === "file" && nlink > 1 ? mtimeMs : ctimeMs) >= this.#sinceMs;
    return isNew(stat) || (stat.kind === "folder" && (await mayHoldAny(this.#root, path, isNew)));
  }
}
