// The SDK closes its transport at a message that is too long, which would end the server and all of its jobs.
import { Transform } from "node:stream";
import { STDIO_DEFAULT_MAX_BUFFER_SIZE } from "@modelcontextprotocol/server";
import { JsonMeter } from "../core/json-limits.js";

const LF = 0x0a;

/**
 * Passes on each whole line that is within the limits. For any other, it calls `refuse` with the request's id.
 * After each chunk, it takes no more until `whenReady` calls back.
 */
export function requestGate(
  refuse: (id: JsonMeter["id"], message: string) => void,
  whenReady: (proceed: () => void) => void,
): Transform {
  let [meter, parts, bytes] = [new JsonMeter(), [] as Buffer[], 0];
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      for (let from = 0; from < chunk.length; ) {
        const part = chunk.subarray(from, chunk.indexOf(LF, from) + 1 || chunk.length);
        from += part.length;
        bytes += part.length;
        meter.push(part.toString("latin1"));
        const isTooLong = bytes > STDIO_DEFAULT_MAX_BUFFER_SIZE;
        if (isTooLong) parts = [];
        else parts.push(part);
        if (part.at(-1) !== LF) break;
        const excess = isTooLong
          ? `has ${bytes} bytes, and the limit is ${STDIO_DEFAULT_MAX_BUFFER_SIZE}`
          : meter.excess;
        if (excess) refuse(meter.id, `The request ${excess}, so it was not run. Pass large data in a file.`);
        else this.push(Buffer.concat(parts));
        [meter, parts, bytes] = [new JsonMeter(), [], 0];
      }
      whenReady(done);
    },
  });
}
