import { deferred, sleep } from "../../core/async.js";
import { MAX_ABANDONED_BYTES, type ObserverEvents, type ObserverSink } from "../../output/observer.js";
import type { Stream } from "../../output/types.js";
import type { Peer } from "../peer.js";
import { ObserverFailed, type OutputForm, WINDOW_BYTES } from "../protocol.js";
import { copyToBlocks } from "./blocks.js";
import { MAX_UNREAD_BYTES } from "./responses.js";

/** How long the host waits for a client's observers once their command is being stopped. */
const ABANDONED_WAIT_MS = 1000;

/** Sends one command's output to its client. The client calls the observers, and times and orders those calls. */
export class ClientObservers implements ObserverSink {
  readonly #peer: Peer;
  readonly #id: string;
  readonly #form: OutputForm;
  readonly #events: ObserverEvents;
  readonly #abandoned = deferred();
  readonly #closed = deferred<false>();
  #state: "awaited" | "abandoned" | "closed" = "awaited";
  #unacknowledgedBytes = 0;
  #waitsForReader = false;

  constructor(peer: Peer, id: string, form: OutputForm, events: ObserverEvents) {
    this.#form = form;
    this.#peer = peer;
    this.#id = id;
    this.#events = events;
  }

  get congested(): boolean {
    return this.#state === "awaited" && (this.#waitsForReader || this.#unacknowledgedBytes >= WINDOW_BYTES[this.#form]);
  }

  push(bytes: Buffer, stream: Stream, last = false): void {
    if (this.#state === "abandoned" && this.#unacknowledgedBytes > MAX_ABANDONED_BYTES) this.close();
    if (this.#state === "closed") return;
    this.#unacknowledgedBytes += bytes.length;
    if (this.#form === "raw") {
      const { parts, release } = copyToBlocks(bytes);
      this.#peer.notifyWithBytes("output", { id: this.#id, stream, bytes: bytes.length, last }, parts, release);
    } else this.#peer.notify("output", { id: this.#id, stream, base64: bytes.toString("base64"), last });
    if (!this.#waitsForReader && this.#peer.channel.socket.writableLength > MAX_UNREAD_BYTES)
      void this.#waitForReader();
  }

  /** The windows of many commands would add up, so each command also pauses while the connection is behind. */
  async #waitForReader(): Promise<void> {
    this.#waitsForReader = true;
    await this.#peer.channel.waitForReader();
    this.#waitsForReader = false;
    this.#events.onDrain();
  }

  acknowledge(bytes: unknown): void {
    this.#unacknowledgedBytes = Math.max(this.#unacknowledgedBytes - (Number(bytes) || 0), 0);
    this.#events.onDrain();
  }

  /** The result waits for this, so an observer that fails last still removes the spill file and stops the leftovers. */
  async finish(): Promise<boolean> {
    if (this.#state === "closed") return false;
    const finished = this.#peer.request("outputEnd", { id: this.#id }).catch(() => false);
    const timedOut = this.#abandoned.promise.then(() =>
      this.#state === "closed" ? undefined : sleep(ABANDONED_WAIT_MS),
    );
    return (await Promise.race([finished, this.#closed.promise, timedOut])) === true;
  }

  fail(): void {
    if (this.#state !== "closed") this.#events.onFailure(new ObserverFailed("The client's observer failed."));
  }

  abandon(): void {
    if (this.#state !== "awaited") return;
    this.#state = "abandoned";
    this.#peer.notify("outputAbandoned", { id: this.#id });
    this.#abandoned.resolve();
    this.#events.onDrain();
  }

  close(): void {
    this.abandon();
    this.#state = "closed";
    this.#closed.resolve(false);
  }
}
