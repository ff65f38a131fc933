// One line of JSON a frame.
import type { Socket } from "node:net";
import { Lines } from "./lines.js";

export function encodeFrame(message: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(message)}\n`);
}

/** A frame past the limit, one that is not JSON, or one that `onFrame` throws at ends the connection. */
export function readFrames<Frame>(socket: Socket, maxBytes: number, onFrame: (frame: Frame) => void): void {
  const lines = new Lines(maxBytes - "\n".length);
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk: Buffer) => {
    try {
      for (const line of lines.push(chunk)) {
        if (typeof line === "number") socket.destroy();
        else if (!socket.destroyed) onFrame(JSON.parse(line) as Frame);
      }
      if (lines.pendingBytes > maxBytes) socket.destroy();
    } catch {
      // Not the error itself: the parser quotes the text, which may hold a credential.
      socket.destroy();
    }
  });
}
