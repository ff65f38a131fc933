import { deferred } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { ownerId } from "../../core/identity.js";
import { signalChild, signalProcesses } from "../guard.js";
import { processTable } from "../table.js";
import { Frame, FrameReader, type Payload } from "./frames.js";
import type { Launcher, SweptKeeper } from "./launcher.js";
import type { Link } from "./link.js";
import { decodeFailure } from "./messages.js";

export interface ConnectionListener {
  /** The keeper's greeting comes first, as a frame of its own. */
  onFrame(type: number, payload: Payload): void;
  /** The other side closed, or never answered. Not called after `close`. */
  onClose(error: unknown): void;
}

/** The frames to and from one keeper. Closing the connection stops that keeper's tree. */
export class Connection {
  listener: ConnectionListener;
  readonly launcher: Launcher;
  readonly #link: Link;
  readonly #swept = deferred<SweptKeeper | undefined>();
  #keeperPid: number | undefined;
  #state: "open" | "broken" | "closed" = "open";
  /** Why the launcher had no keeper for this connection. */
  #refusal: Error | undefined;

  constructor(launcher: Launcher, listener: ConnectionListener) {
    this.launcher = launcher;
    this.listener = listener;
    const reader = new FrameReader((type, payload) => this.#onFrame(type, payload));
    this.#link = launcher.openLink({
      onData: (bytes) => reader.push(bytes) || this.#break(),
      onClose: (error) => this.#onClose(this.#refusal ?? error),
    });
  }

  /** It is `undefined` until the keeper has sent its greeting. */
  get keeperPid(): number | undefined {
    return this.#keeperPid;
  }

  /** Whether the connection was forwarded by a launcher that has ended. The keeper may live on, and its last frames may be lost. */
  get isCutOff(): boolean {
    return this.#link.address === undefined && !this.launcher.isReady;
  }

  /** If the keeper is killed, resolves once the launcher has stopped its tree, or to nothing if that is dead too. */
  get swept(): Promise<SweptKeeper | undefined> {
    return this.launcher.isReady ? this.#swept.promise : Promise.race([this.#swept.promise, undefined]);
  }

  send(frame: Buffer, onRefused?: () => void): void {
    this.#link.write(frame, onRefused);
  }

  keepNodeAlive(keep: boolean): void {
    this.#link.keepNodeAlive(keep);
  }

  /**
   * Kills a keeper that no longer answers, and the launcher then stops its tree. If the launcher has ended, the keeper
   * is woken instead, because no other process knows all of its tree.
   */
  async killKeeper(): Promise<void> {
    this.launcher.signal("SIGCONT");
    if (!this.launcher.isReady) await this.wakeOrphan();
    else if (this.launcher.pid && this.#keeperPid) await signalChild(this.launcher.pid, this.#keeperPid, "SIGKILL");
    this.#break();
  }

  /** Wakes a keeper whose launcher has ended. The keeper's label is checked first, in case its pid has been reused. */
  async wakeOrphan(): Promise<void> {
    const pid = this.#keeperPid;
    if (pid === undefined) return;
    try {
      const keepers = await processTable.read([pid]);
      const label = (await processTable.labels([pid])).get(pid);
      if (label?.keeps && label.guards === ownerId()) await signalProcesses(keepers, ["SIGCONT"]);
    } catch (error) {
      debug("could not wake a keeper that has no launcher", { error });
    }
  }

  close(): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    if (this.#keeperPid !== undefined) this.launcher.sweptListeners.delete(this.#keeperPid);
    this.#link.destroy();
  }

  #break(): void {
    if (this.#state === "open") this.#state = "broken";
    this.#link.destroy();
  }

  #onFrame(type: number, payload: Payload): void {
    if (this.#state !== "open") return;
    if (this.#keeperPid !== undefined || this.#acceptGreeting(type, payload)) this.listener.onFrame(type, payload);
    else this.#break();
  }

  /** Nothing is sent, least of all an environment, to a peer that does not know the launcher's token. */
  #acceptGreeting(type: number, payload: Payload): boolean {
    if (type === Frame.failed) {
      this.#refusal = Object.assign(new Error("no keeper could be forked"), { code: decodeFailure(payload).errno });
      return false;
    }
    const pid = payload.number();
    if (type !== Frame.hello || !this.launcher.acceptsGreeting(this.#link, payload.rest())) return false;
    this.#keeperPid = pid;
    this.launcher.sweptListeners.set(pid, this.#swept.resolve);
    return true;
  }

  #onClose(error: unknown): void {
    if (this.#state === "closed") return;
    const triesAnotherWay = this.#keeperPid === undefined && this.launcher.rulesOut(this.#link, error);
    this.listener.onClose(triesAnotherWay ? undefined : error);
  }
}
