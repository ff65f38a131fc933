import { totalmem } from "node:os";
import { type Deferred, deferred } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import type { Warning } from "../../core/errors.js";
import { statusOf } from "../../sandbox/paths.js";
import { stateLostError } from "./helper-errors.js";
import type { HelperSandbox } from "./helper-sandbox.js";
import { HelperSlot } from "./helper-slot.js";
import { type DatabaseLocation, labelOf } from "./location.js";
import type { Access } from "./protocol.js";

const MAX_HELPERS = 8;
/** How long a helper with no state may be idle before it is stopped. The oldest helper is kept for longer. */
const SPARE_IDLE_MS = 5000;
const OLDEST_IDLE_MS = 60_000;
const MEMORY_SHARE = 0.25;

export interface PoolConnection {
  readonly session: number;
  /** The session in whose helper this connection runs, as its guest. */
  readonly host?: number;
  readonly access: Access;
  readonly memoryLimitBytes: number | undefined;
  readonly sandbox: HelperSandbox | undefined;
  /** State that was lost with a helper, such as temporary tables. The next call reports it. */
  lost: string[];
  /** The reason for that loss, as the start of a sentence, unless the helper simply died. */
  whyLost?: string | undefined;
  /** Warnings that came while no call ran. The next call carries them. */
  readonly warnings: Warning[];
}

/** One call's place in the queue, and then its hold on a helper. */
export interface SlotRequest {
  connection: PoolConnection;
  granted: Deferred<HelperSlot>;
  slot?: HelperSlot | undefined;
  /** The engine has found the call to be a read, so later calls need not wait for it. */
  isRead: boolean;
  /** The state that the connection lost, if the helper ended during this call. */
  lost?: string[];
}

const sharedPools = new Map<string, HelperPool>();

/**
 * Decides which call runs in which helper. Each read gets its own helper, so that killing it harms no other call. A
 * connection with state stays with the helper that holds the state. DuckDB lets only one process write to a file, so
 * while any connection may write, all connections to that file take turns in one helper.
 */
export class HelperPool {
  /** The file has been open, so the next helper must not take a missing file for a new database. */
  fileExisted = false;
  readonly #location: DatabaseLocation;
  readonly #key: string;
  /** The version of the sandbox with which each helper started. */
  readonly #sandboxVersions = new WeakMap<HelperSlot, object | undefined>();
  readonly #connections = new Set<PoolConnection>();
  readonly #slots = new Set<HelperSlot>();
  /** The queued and running calls, oldest first. */
  /** Tells whether the files that a helper's sandbox has pinned are no longer the ones at their paths. */
  readonly #seesOldFiles = new WeakMap<HelperSlot, () => boolean>();
  readonly #requests = new Set<SlotRequest>();
  readonly #busy = new Map<HelperSlot, SlotRequest>();

  static join(location: DatabaseLocation, connection: PoolConnection): HelperPool {
    const isShared = location.engine === "duckdb" && (location.path ?? location.memoryName) !== undefined;
    // In a sandbox, a helper's rights depend on the path that the user gave, so a link to the file must not share them.
    const { sandbox } = connection;
    const key = sandbox ? [labelOf(location), location.givenPath, sandbox.poolKey].join("\0") : labelOf(location);
    const pool = sharedPools.get(key) ?? new HelperPool(location, key);
    if (isShared) sharedPools.set(key, pool);
    pool.#connections.add(connection);
    return pool;
  }

  private constructor(location: DatabaseLocation, key: string) {
    this.#location = location;
    this.#key = key;
  }

  get isInUse(): boolean {
    return [...this.#busy.keys()].some(({ lastSession }) => lastSession !== undefined);
  }

  /** The state that the connection would lose with its helper, as of its last statement. */
  stateOf({ session }: PoolConnection): string[] {
    return [...this.#slots].flatMap((slot) => slot.stateOf(session));
  }

  transactionOf({ session }: PoolConnection): "open" | "failed" | undefined {
    for (const slot of this.#slots) {
      if (slot.hasTransaction(session)) return slot.sessions.get(session)?.failed ? "failed" : "open";
    }
    return undefined;
  }

  /** Adds a connection to a pool that `join` would not find, such as that of a database in memory. */
  add(connection: PoolConnection): PoolConnection {
    this.#connections.add(connection);
    return connection;
  }

  enqueue(connection: PoolConnection): SlotRequest {
    const request: SlotRequest = { connection, granted: deferred(), isRead: false };
    this.#requests.add(request);
    if (connection.lost.length > 0) this.#refuseQueued(connection);
    this.dispatch();
    return request;
  }

  /** Finds another helper for a call whose helper ended before the statement began. The call keeps its place. */
  requeue(request: SlotRequest): void {
    if (request.slot) this.#busy.delete(request.slot);
    request.slot = undefined;
    request.granted = deferred();
    this.dispatch();
  }

  finish(request: SlotRequest): void {
    this.#requests.delete(request);
    if (request.slot) this.#busy.delete(request.slot);
    this.dispatch();
  }

  /** Fails the connection's queued calls, which may depend on the lost state. If it has none, its next call fails. */
  reportLoss(connection: PoolConnection, lost: string[], reason?: string): void {
    debug("a SQL connection lost state", { session: connection.session, lost: lost.join() });
    connection.lost = lost;
    connection.whyLost = reason;
    this.#refuseQueued(connection);
  }

  /** Call it after the connection's calls have ended. Resolves when the helpers that no other connection needs are gone. */
  async leave(connection: PoolConnection): Promise<void> {
    this.#connections.delete(connection);
    if (this.#connections.size === 0 && sharedPools.get(this.#key) === this) sharedPools.delete(this.#key);
    const others = [...this.#connections].map(({ session }) => session);
    const shutdowns = [...this.#slots].map((slot) => {
      const heldItsState = slot.holdsStateOf(connection.session);
      if (slot.sessions.delete(connection.session)) slot.send({ op: "close", session: connection.session });
      if (this.#busy.has(slot)) return undefined;
      // The settings of a writer that has left are no reason to keep its lock for connections that only read.
      const othersMadeState = others.some((session) => slot.modifyingSessions.has(session));
      if (slot.writable && !this.#isExclusive() && !othersMadeState) slot.sharedState = [];
      const isReusable = slot.writable ? this.#isExclusive() : others.length > 0 && !heldItsState;
      if (isReusable || others.some((session) => slot.holdsStateOf(session))) return undefined;
      return slot.shutDown("its connection closed");
    });
    await Promise.all(shutdowns);
  }

  /** Gives helpers to the queued calls that can start. A connection's calls start in order. */
  dispatch(): void {
    const blocked = new Set<PoolConnection>();
    for (const request of this.#requests) {
      const { connection } = request;
      if (!request.slot && !blocked.has(connection)) this.#grant(request, this.#slotFor(connection));
      if (!request.slot || !request.isRead) blocked.add(connection);
      if (blocked.size === this.#connections.size) break;
    }
    const [oldest] = this.#slots;
    for (const slot of this.#slots) {
      if (this.#isFree(slot) && !slot.holdsState) slot.startIdleTimer(slot === oldest ? OLDEST_IDLE_MS : SPARE_IDLE_MS);
    }
  }

  #grant(request: SlotRequest, slot: HelperSlot | undefined): void {
    if (!slot || !this.#isFree(slot)) return;
    slot.stopIdleTimer();
    this.#busy.set(slot, request);
    request.slot = slot;
    request.granted.resolve(slot);
  }

  /** The helper that this returns may be busy or closing, and the call must then wait. */
  #slotFor(connection: PoolConnection): HelperSlot | undefined {
    const slots = [...this.#slots];
    for (const slot of slots) {
      const isOutdated = this.#sandboxVersions.get(slot) !== connection.sandbox?.version;
      if (isOutdated && this.#isFree(slot) && !slot.holdsState) void slot.shutDown("its sandbox was widened");
      if (this.#isFree(slot) && this.#seesOldFiles.get(slot)?.()) void slot.shutDown("its file was replaced");
    }
    const withState = slots.find((slot) => slot.holdsStateOf(connection.host ?? connection.session));
    if (withState) return withState;
    // A reader with state keeps its lock. Other readers can still open the file, and a writer is told who has the lock.
    const readerHasFile = slots.some((slot) => !slot.writable && slot.holdsState);
    if (readerHasFile && connection.access === "read") return this.#readerFor(connection);
    const writer = slots.find(({ writable }) => writable);
    if (writer) {
      // Once the last writer has left, reads can run side by side again.
      if (!this.#isExclusive() && !writer.holdsState && this.#isFree(writer)) void writer.shutDown("no writer is left");
      return writer;
    }
    if (!this.#isExclusive()) return this.#readerFor(connection);
    const readers = slots.filter((slot) => !slot.holdsState || slot.closing);
    for (const slot of readers) if (this.#isFree(slot)) void slot.shutDown("a writer needs the file");
    return readers.length > 0 ? undefined : this.#start(connection, true);
  }

  #readerFor(connection: PoolConnection): HelperSlot | undefined {
    const readers = [...this.#slots].filter((slot) => !slot.holdsState && !slot.writable);
    const free = readers.find((slot) => this.#isFree(slot));
    return free ?? (readers.length < MAX_HELPERS ? this.#start(connection, false) : undefined);
  }

  #isFree(slot: HelperSlot): boolean {
    return !slot.closing && !this.#busy.has(slot);
  }

  /** Whether all connections must share one writable helper. */
  #isExclusive(): boolean {
    const { path, memoryName } = this.#location;
    if (path === undefined) return memoryName !== undefined && this.#connections.size > 0;
    return [...this.#connections].some(({ access }) => access !== "read");
  }

  #start(connection: PoolConnection, writable: boolean): HelperSlot {
    const available = Math.min(totalmem(), process.constrainedMemory() || Infinity);
    const memoryLimitBytes = connection.memoryLimitBytes ?? Math.floor(available * MEMORY_SHARE);
    const { engine, path } = this.#location;
    const { sandbox } = connection;
    const accesses = [...this.#connections].map(({ access }) => access);
    const widest = (["write", "tables"] as const).find((access) => accesses.includes(access)) ?? "read";
    const setup = { engine, path, writable, memoryLimitBytes, existed: this.fileExisted, sandboxed: Boolean(sandbox) };
    const limit = sandbox?.limitFor?.(this.#location, widest);
    const isScratch = path !== undefined && this.#location.givenPath === undefined;
    const slot = new HelperSlot({ ...setup, limit, isScratch }, sandbox?.confine(this.#location, widest));
    this.#sandboxVersions.set(slot, sandbox?.version);
    const pinned = sandbox?.pinnedFiles?.(this.#location, widest) ?? [];
    const identities = () => pinned.map((file) => statusOf(file)?.ino).join();
    const atStart = identities();
    this.#seesOldFiles.set(slot, () => identities() !== atStart);
    this.fileExisted = false;
    this.#slots.add(slot);
    void slot.ended.then(() => this.#onEnded(slot));
    return slot;
  }

  #onEnded(slot: HelperSlot): void {
    const running = this.#busy.get(slot);
    this.fileExisted ||= slot.replacement !== undefined;
    for (const connection of this.#connections) {
      const lost = slot.stateOf(connection.session);
      connection.warnings.push(...(slot.replacement?.warnings ?? []));
      if (running?.connection === connection) running.lost = lost;
      if (lost.length > 0) this.reportLoss(connection, lost, slot.replacement?.what);
    }
    slot.stopIdleTimer();
    this.#slots.delete(slot);
    this.dispatch();
  }

  #refuseQueued(connection: PoolConnection): void {
    const queued = [...this.#requests].filter((request) => request.connection === connection && !request.slot);
    for (const request of queued) {
      this.#requests.delete(request);
      request.granted.reject(stateLostError(connection.lost, connection.whyLost));
    }
    if (queued.length > 0) connection.lost = [];
  }
}
