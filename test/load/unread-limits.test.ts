// The hard limits on what the host keeps for clients that are behind, and the two forms of observed output.
import { createHash, randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/core/async.js";
import { ShellClient } from "../../src/host/client/shell.js";
import { ResponseQueue } from "../../src/host/server/responses.js";
import { SlowReaders } from "../../src/host/server/unread.js";
import { servicePath, socketName } from "../../src/process/service/address.js";
import { shell } from "../support/host.js";
import { scratchFolder } from "../support/outside.js";

const MIB = 2 ** 20;
const RESULT = { outcome: { kind: "exit", code: 3 }, output: { text: "x".repeat(60 * MIB) } };

function slowClient(slowReaders: SlowReaders) {
  const socket = Object.assign(new EventEmitter(), { writableLength: 2 * MIB, destroyed: false });
  const reading = deferred();
  function destroy() {
    socket.destroyed = true;
    reading.resolve();
  }
  onTestFinished(destroy);
  const queue = new ResponseQueue({ socket, destroy, waitForReader: () => reading.promise } as never, slowReaders);
  async function hold(count: number) {
    const answers = Array.from({ length: count }, () => queue.addResult(Promise.resolve(RESULT)));
    await undefined;
    return answers;
  }
  return { socket, hold, read: reading.resolve };
}

test("a result beyond one client's limit is refused alone", async () => {
  const { hold, read, socket } = slowClient(new SlowReaders());
  const answers = await hold(5);
  const message = expect.stringContaining("The command has run, and exited with 3.");
  await expect(answers.pop()).rejects.toMatchObject({ code: "TOO_LARGE", message });
  read();
  const sizes = (await Promise.all(answers)).map(({ parts }) => parts.reduce((sum, { length }) => sum + length, 0));
  expect([sizes, socket.destroyed]).toEqual([Array(4).fill(JSON.stringify(RESULT).length), false]);
});

test("beyond the limit for all, the client that has not read for longest is dropped", async () => {
  const slowReaders = new SlowReaders();
  const [reader, silent, newest] = [0, 1, 2].map(() => slowClient(slowReaders));
  await reader.hold(3);
  await silent.hold(3);
  reader.socket.emit("drain");
  await reader.hold(1);
  await newest.hold(1);
  expect(silent.socket.destroyed).toBe(false);
  await newest.hold(1);
  expect([reader, silent, newest].map(({ socket }) => socket.destroyed)).toEqual([false, true, false]);
});

/** Turns the client's request for raw output into what a released client sends, and a released host understands. */
function relayAsBase64(client: Socket): void {
  const host = connect(servicePath(process.env.HAWSER_HOME, socketName("host")));
  onTestFinished(() => void host.destroy());
  createInterface({ input: client }).on("line", (line) => host.write(`${line.replace('"raw"', "true")}\n`));
  // Parsing would throw if the host sent anything but JSON.
  createInterface({ input: host }).on("line", (line) => client.write(`${JSON.stringify(JSON.parse(line))}\n`));
}

test("observed output arrives whole, both raw and in base64, for commands that share a connection", async () => {
  const direct = await shell();
  const folder = scratchFolder();
  const bytes = randomBytes(3 * MIB);
  writeFileSync(`${folder}/data`, bytes);
  const relay = createServer(relayAsBase64).listen(`${folder}/s`);
  await once(relay, "listening");
  onTestFinished(() => void relay.close());
  await using relayed = await new ShellClient({}, async () => connect(`${folder}/s`)).opened;
  const digests = [direct, direct, direct, relayed].map(async (client) => {
    const seen: Uint8Array[] = [];
    await client.run(["cat", `${folder}/data`], { onBytes: async (part) => void seen.push(part) });
    return createHash("md5").update(Buffer.concat(seen)).digest("hex");
  });
  expect(await Promise.all(digests)).toEqual(Array(4).fill(createHash("md5").update(bytes).digest("hex")));
});
