import { platform } from "../platform/platform.js";
import type { ProcessIdentity } from "../platform/types.js";
import { rule } from "./rules.js";
import { stateFolder } from "./state.js";

export type { ProcessIdentity, ProcessStatus } from "../platform/types.js";

export interface Owner extends ProcessIdentity {
  id: string;
  pidNamespace: string;
  boot: string;
}

/** The environment variable that lists the trees that a process belongs to, outermost first, with colons between. */
export const MARKER_VARIABLE = "HAWSER_TREE";

const MAX_PID = 2 ** 31 - 1;
const OWNER_ID_VERSION = "v1";
const JOB_ID_DIGITS = 8;
const JOB_ID_BASE = 36;
/** It shares no factor with the base, so the steps pass through every id before one comes again. */
const JOB_ID_STEP = 1_743_541_808_669;
/** Added to a job's id, this gives the id of the job that adopts its leftovers. The leftovers stay in the same tree. */
export const ADOPTED_SUFFIX = "-bg";
let ownId: string | undefined;

/**
 * Returns this owner's id, `v1-PID-START-PIDNAMESPACE-BOOT-NONCE`. A part that the system does not tell is 0. The nonce
 * starts with a hash of the state folder. Its random rest tells apart the worker threads and the copies of hawser in
 * one process, each of which is a separate owner.
 */
export function ownerId(): string {
  if (ownId) return ownId;
  const { started, pidNamespace, boot } = platform.ownIdentity();
  ownId = [OWNER_ID_VERSION, process.pid, started, pidNamespace, boot, nonce()].join("-");
  return ownId;
}

/** Whether the owner with this id, or of the tree with this marker, keeps its records in `home`. */
export function isOfStateFolder(idOrMarker: string, home: string): boolean {
  return parseOwner(idOrMarker)?.id.split("-").at(-1)?.startsWith(hashOf(home)) ?? false;
}

function nonce(): string {
  const random = Math.random().toString(36).slice(2, 8);
  try {
    return `${hashOf(stateFolder())}${random}`;
  } catch {
    return random; // a user without a home has no state folder, and can still run commands
  }
}

/** This is FNV-1a, so that a command need not load node:crypto. */
function hashOf(text: string): string {
  const hash = Buffer.from(text).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(36).padStart(7, "0");
}

/** Parses an owner's id, or the marker of one of its trees. Returns `undefined` for any other text. */
export function parseOwner(text: string): Owner | undefined {
  const [, id, pid, started, pidNamespace, boot] = /^(v1-(\d+)-(\d+)-(\d+)-(\w+)-\w*)(?:\.\d+)?$/.exec(text) ?? [];
  return id && pidNamespace && boot
    ? { id, pid: Number(pid), started: Number(started), pidNamespace, boot }
    : undefined;
}

export const ownerIdRule = rule("an owner's id", (value) => typeof value === "string" && !!parseOwner(value));

/** Whether an owner shares this process's boot and pid namespace. If not, its pids must never be looked up or signalled. */
export function isHere({ pidNamespace, boot }: Owner): boolean {
  const own = parseOwner(ownerId());
  return pidNamespace === own?.pidNamespace && boot === own.boot;
}

export function isPid(value: unknown): value is number {
  return typeof value === "number" && Number.isInteger(value) && value > 0 && value <= MAX_PID;
}

/** The markers of the trees that this process is in, outermost first. */
export function enclosingTrees(): string[] {
  return (process.env[MARKER_VARIABLE] ?? "").split(":").filter((marker) => {
    const owner = parseOwner(marker);
    // No process can outlive its pid namespace, so a tree whose owner is outside our namespace does not matter.
    return owner && isHere(owner);
  });
}

export function newJobId(): string {
  return asJobId(Math.floor(Math.random() * JOB_ID_BASE ** JOB_ID_DIGITS));
}

/** The id of a shell's next script. A host can thus tell which id its client will choose. */
export function jobIdAfter(id: string): string {
  return asJobId((Number.parseInt(id, JOB_ID_BASE) + JOB_ID_STEP) % JOB_ID_BASE ** JOB_ID_DIGITS);
}

/** A tree's number is its job's id, so that a process's marker is enough to name its job. */
export function newTreeMarker(jobId = newJobId()): string {
  return `${ownerId()}.${Number.parseInt(jobId, JOB_ID_BASE)}`;
}

export function jobIdOf(marker: string): string {
  return asJobId(Number(marker.slice(marker.lastIndexOf(".") + 1)));
}

function asJobId(number: number): string {
  return number.toString(JOB_ID_BASE).padStart(JOB_ID_DIGITS, "0");
}
