import { once } from "node:events";
import { connect, createServer } from "node:net";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { packageFile } from "../../src/core/package.js";
import { Connection } from "../../src/process/keeper/connection.js";
import { encodeFrame, Frame, FrameReader } from "../../src/process/keeper/frames.js";
import { Launcher } from "../../src/process/keeper/launcher.js";
import { scratchFolder } from "../support/outside.js";
import { inOwner, js } from "../support/owner.js";

async function startLauncher() {
  const keeper = process.env.HAWSER_KEEPER ?? packageFile(`dist/native/linux-${process.arch}/hawser-keeper`);
  const launcher = new Launcher(keeper, () => {});
  onTestFinished(() => launcher.signal("SIGKILL"));
  await launcher.ready;
  return launcher;
}

test("frames come out as they went in, however the stream is split", () => {
  const frame = fc.tuple(
    fc.constantFrom(Frame.stdout, Frame.stderr, Frame.leftover),
    fc.uint8Array({ minLength: 1, maxLength: 30 }),
  );
  const bytewise = (frames) =>
    frames.flatMap(([type, bytes]) =>
      type === Frame.leftover ? [[type, [...bytes]]] : [...bytes].map((byte) => [type, byte]),
    );
  const property = fc.property(fc.array(frame), fc.integer({ min: 1, max: 50 }), (frames, size) => {
    const [stream, read] = [Buffer.concat(frames.map(([type, bytes]) => encodeFrame(type, [], bytes))), []];
    const reader = new FrameReader((type, payload) => read.push([type, Buffer.from(payload.rest())]));
    for (let at = 0; at < stream.length; at += size) {
      const chunk = Buffer.from(stream.subarray(at, at + size));
      expect(reader.push(chunk)).toBe(true);
      chunk.fill(0); // as the next read would
    }
    expect(bytewise(read)).toEqual(bytewise(frames));
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test("the launcher serves its owner and nobody else", async () => {
  const { address } = await startLauncher();
  const own = connect(address.path);
  expect((await once(own, "data"))[0][0]).toBe(Frame.hello);
  own.destroy();
  const body = `import { connect } from "node:net"; print((await connect(${js(address.path)}).toArray()).length)`;
  expect(await inOwner(body)).toBe(0);
});

test("a peer that does not know the token is never given a command", async () => {
  const path = `${scratchFolder()}/socket`;
  const server = createServer((socket) => socket.write(encodeFrame(Frame.hello, [2], Buffer.alloc(16)))).listen(path);
  onTestFinished(() => void server.close());
  const launcher = await startLauncher();
  const heard = await new Promise((resolve) => {
    new Connection(
      launcher,
      { ...launcher.address, path },
      { onFrame: () => resolve("greeting"), onClose: () => resolve("close") },
    );
  });
  expect(heard).toBe("close");
});

test.each([
  ["too few numbers", encodeFrame(Frame.request, [1, 1])],
  ["NaN", encodeFrame(Frame.request, [Number.NaN, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0], "/\0/bin\0true\0")],
  ["more strings than there are", encodeFrame(Frame.request, [1, 1, 1, 1, 1, 0, 0, 0, 0, 5, 0], "/\0/bin\0true")],
  ["an absurd count", encodeFrame(Frame.request, [1, 1, 1, 1, 1, 0, 0, 0, 0, 1e300, 0], "/\0/bin\0true\0")],
  ["an absurd length", Buffer.from([Frame.request, 255, 255, 255, 255])],
])("a request with %s starts nothing", async (_, request) => {
  const socket = connect((await startLauncher()).address.path);
  await once(socket, "data");
  socket.write(request);
  expect(await socket.toArray()).toEqual([]);
});
