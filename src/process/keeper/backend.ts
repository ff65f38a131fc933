import { errnoOf, HawserError, messageOf } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import { platform } from "../../platform/platform.js";
import { type KeeperPath, KeeperUnusable } from "../../programs/keeper.js";
import type { Backend, OutputSink, Tree, TreeRequest } from "../backend.js";
import type { Strength } from "../capabilities.js";
import { isShortage } from "../start-error.js";
import { KeeperPool } from "./pool.js";
import type { Standbys } from "./standbys.js";
import { KeeperTree } from "./tree.js";

export class KeeperBackend implements Backend {
  readonly name = "keeper";
  readonly strength: Strength;
  readonly #pool: KeeperPool;
  #standbys: Standbys | undefined;

  /** Rejects with `KeeperUnusable` if the binary does not work on this system. */
  static async start(keeperPath: KeeperPath): Promise<KeeperBackend> {
    const pool = new KeeperPool(keeperPath);
    const { adoptsOrphans } = await pool.launcher().ready.catch((error: unknown) => {
      // Without a subreaper, the start is a part of the self-test. macOS kills a program whose signature it refuses.
      if (platform.hasSubreaper || !(error instanceof HawserError) || isShortage(errnoOf(error))) throw error;
      throw failedSelfTest(keeperPath, messageOf(error.cause ?? error));
    });
    const backend = new KeeperBackend(pool, adoptsOrphans ? "keeper" : "tracking");
    const fault = adoptsOrphans ? undefined : await (await import("./trial.js")).tryKeeper(backend, keeperPath());
    if (fault === undefined) return backend;
    await bestEffort("end a keeper that failed its self-test", pool.abandon());
    throw failedSelfTest(keeperPath, fault);
  }

  private constructor(pool: KeeperPool, strength: Strength) {
    this.#pool = pool;
    this.strength = strength;
  }

  launch(request: TreeRequest, sink: OutputSink): Tree {
    return new KeeperTree(this.#pool, request, sink, this.#standbys?.claim(request));
  }

  /** Without a subreaper there is no /proc either, in which a keeper checks that its bash is as good as new. */
  async loadStandbys(): Promise<Standbys | undefined> {
    if (this.strength !== "keeper") return undefined;
    const { Standbys } = await import("./standbys.js");
    this.#standbys ??= new Standbys(this.#pool);
    return this.#standbys;
  }

  guardFolder(path: string): void {
    this.#pool.guardFolder(path);
  }
}

function failedSelfTest(keeperPath: KeeperPath, fault: string): KeeperUnusable {
  return new KeeperUnusable(`${keeperPath()} failed its self-test (${fault})`);
}
