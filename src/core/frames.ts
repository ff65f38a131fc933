// One line of JSON a frame.
import type { Socket } from "node:net";

const NEWLINE = 10;

export function encodeFrame(message: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(message)}\n`);
}

/** A frame past the limit, one that is not JSON, or one that `onFrame` throws at ends the connection. */
export function readFrames<Frame>(socket: Socket, maxBytes: number, onFrame: (frame: Frame) => void): void {
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk: Buffer) => {
    try {
      for (let start = 0; start < chunk.length && !socket.destroyed; ) {
        const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        pending.push(chunk.subarray(start, end));
        pendingBytes += end - start;
        if (pendingBytes > maxBytes) throw new RangeError("frame too long");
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
