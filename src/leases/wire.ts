// What clients and the supervisor say to each other: one line of JSON a frame. The socket's name has the version.
import type { Socket } from "node:net";
import type { CancelledLease } from "../core/cancelled.js";
import type { Warning } from "../core/errors.js";
import type { Verdict } from "./cancel.js";
import type { Work } from "./work.js";

export const MAX_FRAME_BYTES = 64 * 1024;
const NEWLINE = 10;

export interface Registration {
  op: "register";
  id: string;
  work: Work;
  /** The client's id as an owner. */
  client: string;
  /** The trees around the client, whose owners want to hear of a cancel. */
  trees: string[];
  /** From now. JSON has `null` for no limit. */
  deadlineMs: number | null;
  frozenMs: number | null;
}

export type Request =
  | Registration
  /** With `cancelled`, the client stopped the work itself and saw it end. */
  | { op: "release"; id: string; cancelled?: boolean }
  | { op: "cancel"; id: string }
  | { op: "holds"; id: string }
  /** `id` is the marker of a tree that has ended. */
  | { op: "settle"; id: string };

export type CancelCause = "disconnected" | "deadline" | "frozen" | "asked";

export type Reply =
  | { op: "registered"; id: string; warnings: Warning[] }
  | { op: "refused"; id: string; reason: string }
  | { op: "released"; id: string; warnings: Warning[] }
  | { op: "cancelling"; id: string; cause: CancelCause }
  | { op: "cancelled"; id: string; verdict: Verdict }
  | { op: "held"; id: string; held: boolean }
  | { op: "outcome"; id: string; lease: CancelledLease }
  | { op: "settled"; id: string };

export function encodeFrame(message: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(message)}\n`);
}

/** A frame past the limit, one that is not JSON, or one that `onFrame` throws at ends the connection. */
export function readFrames<Frame>(socket: Socket, onFrame: (frame: Frame) => void): void {
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk: Buffer) => {
    try {
      for (let start = 0; start < chunk.length; ) {
        const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        pending.push(chunk.subarray(start, end));
        pendingBytes += end - start;
        if (pendingBytes > MAX_FRAME_BYTES) throw new RangeError("frame too long");
        if (chunk[end - 1] !== NEWLINE) return;
        const line = Buffer.concat(pending).toString();
        [pending, pendingBytes, start] = [[], 0, end];
        onFrame(JSON.parse(line) as Frame);
      }
    } catch {
      // Not the error itself: the parser quotes the text, which may hold a credential.
      socket.destroy();
    }
  });
}
