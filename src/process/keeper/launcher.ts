import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { deferred, setPatientDeadline } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { errnoOf, messageOf } from "../../core/errors.js";
import { type KeeperPath, KeeperUnusable } from "../../programs/keeper.js";
import type { TreeLeftover } from "../backend.js";
import { signalOwnChild } from "../guard.js";
import { launcherService, spawnLauncher } from "../guardian.js";
import { isShortage, setUpError } from "../start-error.js";
import { Forwarder } from "./forwarder.js";
import { encodeFrame, Frame, FrameReader, type Payload } from "./frames.js";
import { type Link, type LinkListener, openDirectLink } from "./link.js";
import { decodeFailure, decodeLeftover, decodeReady, encodeSetup, type Ready } from "./messages.js";
import { Waker } from "./waker.js";

export const ANSWER_WAIT_MS = 10_000;

/** The launcher's account of a keeper that was killed. */
export interface SweptKeeper {
  status: number;
  empty: boolean;
  survivors: TreeLeftover[];
}

interface BusyKeeper {
  wakeOrphan(): Promise<void>;
}

/** One launcher process, and the control channel to it. */
export class Launcher {
  /** Resolves to the launcher's handshake. */
  readonly ready: Promise<Ready>;
  /** By keeper's pid. Called with nothing if the launcher itself ends. */
  readonly sweptListeners = new Map<number, (swept?: SweptKeeper) => void>();
  readonly waker = new Waker<BusyKeeper>((keepers) => this.#wake(keepers));

  readonly #binary: string = "the keeper";
  readonly #onEnd: () => void;
  readonly #ready = deferred<Ready>();
  readonly #child: ChildProcess | undefined;
  readonly #channel: Socket | undefined;
  readonly #forwarder: Forwarder | undefined;
  /** It is set from the handshake until the launcher ends. */
  #handshake: Ready | undefined;
  /** The addresses for direct links that have not been ruled out. */
  #addresses: readonly string[] = [];
  #provenAddress: string | undefined;
  #survivors: TreeLeftover[] = [];

  constructor(keeperPath: KeeperPath, onEnd: () => void) {
    this.#onEnd = onEnd;
    const cancel = setPatientDeadline(ANSWER_WAIT_MS, () => {
      this.#ready.reject(setUpError(new Error(`the launcher did not start within ${ANSWER_WAIT_MS} ms`)));
      this.signal("SIGKILL");
    });
    this.ready = this.#ready.promise.finally(cancel);
    try {
      const setup = encodeSetup(launcherService());
      this.#binary = keeperPath();
      const { child, channel } = spawnLauncher(this.#binary);
      const reader = new FrameReader((type, payload) => this.#onFrame(type, payload));
      this.#child = child;
      this.#channel = channel;
      this.#forwarder = channel && new Forwarder(channel, () => this.signal("SIGCONT"));
      channel?.write(setup);
      channel?.on("data", (chunk: Buffer) => reader.push(chunk) || channel.destroy());
      channel?.on("close", () => this.#end());
      child.on("error", (error) => this.#failToStart(error));
      child.on("close", (code, signal) => {
        if (signal === "SIGKILL") this.#ready.reject(setUpError(new Error("the launcher was killed as it started")));
        else this.#failToStart(new Error(`it ended at once (${signal ?? `exit code ${code}`})`));
      });
    } catch (error) {
      this.#failToStart(error);
    }
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Whether `openLink` may be called. */
  get isReady(): boolean {
    return this.#handshake !== undefined;
  }

  /** Has a keeper forked. The link is direct where that works, because forwarding costs two more wake-ups for each command. */
  openLink(listener: LinkListener): Link {
    const [address] = this.#addresses;
    return address === undefined ? (this.#forwarder as Forwarder).open(listener) : openDirectLink(address, listener);
  }

  /** Whether a keeper's greeting has this launcher's token. */
  acceptsGreeting({ address }: Link, token: Buffer): boolean {
    const accepted = this.#handshake?.token.equals(token) === true;
    if (accepted) this.#provenAddress ??= address;
    return accepted;
  }

  /** Takes a link that closed with no greeting. Returns whether that shows that its address is of no use to this process. */
  rulesOut({ address }: Link, error: unknown): boolean {
    const errno = errnoOf(error);
    const isForbidden = errno === "EPERM" || errno === "EACCES";
    if (address === undefined || isShortage(errno) || (address === this.#provenAddress && !isForbidden)) return false;
    debug("a direct connection to the launcher failed", { error });
    this.#addresses = this.#addresses.filter((other) => other !== address);
    return true;
  }

  guardFolder(path: string): void {
    this.#channel?.write(encodeFrame(Frame.folder, [], `${path}\0`));
  }

  signal(signal: NodeJS.Signals): void {
    if (this.#child) signalOwnChild(this.#child, signal);
  }

  /** A launcher that is awake wakes its own keepers. */
  #wake(keepers: Iterable<BusyKeeper>): void {
    if (this.isReady) this.signal("SIGCONT");
    else for (const keeper of keepers) void keeper.wakeOrphan();
  }

  #failToStart(error: unknown): void {
    const unusable = new KeeperUnusable(`${this.#binary} cannot run here: ${messageOf(error)}`);
    this.#ready.reject(isShortage(errnoOf(error)) ? setUpError(error) : unusable);
  }

  #end(): void {
    this.#handshake = undefined;
    for (const listener of this.sweptListeners.values()) listener();
    this.waker.hurry();
    this.#onEnd();
    this.#forwarder?.endAll();
  }

  #onFrame(type: number, payload: Payload): void {
    if (this.#forwarder?.onFrame(type, payload)) return;
    const handshake = type === Frame.ready ? decodeReady(payload) : undefined;
    if (handshake) {
      this.#handshake = handshake;
      this.#addresses = handshake.addresses;
      this.#ready.resolve(handshake);
    } else if (type === Frame.leftover) {
      this.#survivors.push(decodeLeftover(payload));
    } else if (type === Frame.swept) {
      const [pid, status, empty] = [payload.number(), payload.number(), payload.number() === 1];
      this.sweptListeners.get(pid)?.({ status, empty, survivors: this.#survivors });
      this.#survivors = [];
    } else {
      const { stage, errno: code } = type === Frame.failed ? decodeFailure(payload) : {};
      const refused = stage === "adopt" ? "to make it a subreaper" : "its set-up";
      const reason = code ? `the system refused ${refused} (${code})` : "it is from another version of hawser";
      this.#failToStart(Object.assign(new Error(reason), { code }));
      this.#channel?.destroy();
    }
  }
}
