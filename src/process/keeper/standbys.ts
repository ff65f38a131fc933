// The keepers that hold a waiting bash. native/standby.h has their side.
import { deferred, within } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { jobIdOf } from "../../core/identity.js";
import type { TreeRequest, WaitingBashes } from "../backend.js";
import { gateTextFor, type StandbyRequest, standbyFor } from "../standby.js";
import type { Connection } from "./connection.js";
import { encodeFrame, Frame } from "./frames.js";
import { SLACK_MS } from "./lost.js";
import { encodeRequest } from "./messages.js";
import type { KeeperPool, Waiter } from "./pool.js";

/** For all of an owner's shells together. The bash that has waited longest makes room. */
const MAX_STANDBYS = 8;
const CHECK = encodeFrame(Frame.check);

/** A keeper whose bash can take a script, and the request that gives it the script. */
export interface Wake {
  connection: Connection;
  frame: Buffer;
}

interface Standby extends Waiter {
  request: StandbyRequest;
  connection?: Connection;
}

export class Standbys implements WaitingBashes {
  readonly #pool: KeeperPool;
  readonly #byMarker = new Map<string, Standby>();
  /** A command that is launched later, as after its checkpoint, needs another check. */
  #beingChecked: Connection | undefined;

  constructor(pool: KeeperPool) {
    this.#pool = pool;
  }

  add(model: TreeRequest, waitMs: number): void {
    const [{ marker }, request] = [model, standbyFor(model, waitMs)];
    this.#remove(marker)?.close();
    if (!request) return;
    const [oldest = ""] = this.#byMarker.keys();
    if (this.#byMarker.size >= MAX_STANDBYS) this.#remove(oldest)?.close();
    const drop = () => this.#remove(marker)?.close();
    const standby: Standby = {
      request,
      refuse: drop,
      accept(connection) {
        standby.connection = connection;
        connection.listener = { onFrame: () => undefined, onClose: drop };
        connection.keepNodeAlive(false);
        connection.send(encodeRequest(request, { watchedPaths: request.watchedPaths }));
      },
    };
    this.#byMarker.set(marker, standby);
    this.#pool.take(standby);
  }

  whileChecking<T>(marker: string, launch: () => T): T {
    const standby = this.#byMarker.get(marker);
    // A sandbox's rules are resolved after `launch` has returned, and the check must follow that.
    const connection = standby?.request.sandbox ? undefined : standby?.connection;
    connection?.send(CHECK);
    this.#beingChecked = connection;
    try {
      return launch();
    } finally {
      this.#beingChecked = undefined;
    }
  }

  /** Returns the keeper whose bash was started for this request. A bash that no longer fits is dismissed. */
  claim(request: TreeRequest): Wake | undefined {
    const standby = this.#byMarker.get(request.marker);
    const connection = standby && this.#remove(request.marker);
    if (!connection) return undefined;
    // The pool has another launcher if the owner's rights have changed.
    const gateText = connection.launcher === this.#pool.launcher() ? gateTextFor(request, standby.request) : undefined;
    debug("a bash waited for a command", { id: jobIdOf(request.marker), fits: gateText !== undefined });
    if (gateText === undefined) return void connection.close();
    connection.keepNodeAlive(true);
    return { connection, frame: encodeRequest(request, { gateText, isChecked: connection === this.#beingChecked }) };
  }

  /** The keeper ends at any frame but a check or a request. */
  async dismiss(marker: string): Promise<void> {
    const connection = this.#remove(marker);
    if (!connection) return;
    const closed = deferred();
    connection.listener = { onFrame: () => undefined, onClose: () => closed.resolve() };
    connection.keepNodeAlive(true);
    connection.send(encodeFrame(Frame.stop, [0]));
    await within(SLACK_MS, closed.promise);
    connection.close();
  }

  #remove(marker: string): Connection | undefined {
    const standby = this.#byMarker.get(marker);
    if (standby) this.#pool.forget(standby);
    this.#byMarker.delete(marker);
    return standby?.connection;
  }
}
