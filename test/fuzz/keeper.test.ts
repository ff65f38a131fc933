import { execFileSync, spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeFrame, Frame, FrameReader, Payload } from "../../src/process/keeper/frames.js";
import * as messages from "../../src/process/keeper/messages.js";
import { scratchFolder } from "../support/outside.js";
import { ROOT, SANITIZERS } from "../support/programs.js";
import { damaged, edgyNumber, pieceSizes, pieces, RUNS, withSizes } from "./inputs.js";

/** What the program in keeper.c prints for each input. */
const COUNTS = ["requests", "sandboxes", "keepers", "woken"] as const;

const text = fc.string({ unit: "grapheme" }).filter((string) => !string.includes("\0"));
const request = fc
  .record({ cwd: text, searchPath: text, argv: fc.array(text, { minLength: 1 }), env: fc.array(text), script: text })
  .map((parts) => ({
    timeoutMs: Infinity,
    idleTimeoutMs: 1,
    graceMs: 0,
    drainMs: 0.5,
    umask: 0o22,
    marker: "m",
    ...parts,
  }))
  .map(messages.encodeRequest);
const oddRequest = fc.tuple(request, fc.nat(4), edgyNumber).map(([frame, index, number]) => {
  const copy = Buffer.from(frame);
  copy.writeDoubleLE(number, 10 + 13 * index);
  return copy;
});
const setup = fc
  .record({ addresses: fc.array(text), argv: fc.array(text), env: fc.array(text) })
  .map(messages.encodeSetup);
const anyFrame = fc
  .tuple(fc.constantFrom(0, 255, ...Object.values(Frame)), fc.array(edgyNumber), fc.uint8Array())
  .map(([type, numbers, bytes]) => encodeFrame(type, numbers, bytes));
const path = fc.string({ unit: fc.constantFrom("/a", "/a", "/b", "/", "b") });
const often = <T>(usual: fc.Arbitrary<T>, odd: fc.Arbitrary<T>) => fc.oneof({ arbitrary: usual, weight: 12 }, odd);
const amount = often(fc.nat(9), edgyNumber);
const rule = often(
  fc.tuple(fc.constantFrom(..."wtodrnph?"), path).map(([kind, rest]) => `${kind}/${rest}`),
  fc.constantFrom("", "w", "wa", `w/${"a".repeat(4093)}`, `w/${"a".repeat(4094)}`),
);
const endpoint = fc.string({ unit: fc.constantFrom(..."+-/ 0a", "+::1 ", "-::1 ", "80", "9".repeat(50), "+/a") });
const confinedRequest = fc
  .record({
    cwd: path,
    limits: fc.record({ memoryBytes: amount, processes: amount, cpuMs: amount }),
    sandbox: fc.record({
      rules: fc.array(rule, { maxLength: 4 }),
      endpoints: fc.array(endpoint, { maxLength: 4 }),
      registry: path,
      holder: fc.record({ pid: amount, started: amount }),
      proxyPort: amount,
      proxyClient: amount,
    }),
  })
  .map((parts) => messages.encodeRequest({ marker: "m", searchPath: "", argv: ["a"], env: [], ...parts }));
// The fuzzer stands in for the bash, so the request names its directory and its program.
const standbyParts = { marker: "m", cwd: ".", searchPath: "/a:/proc/self", argv: ["exe"], env: [], captureState: true };
const standbyRequest = fc
  .tuple(fc.array(path), text)
  .map(([watchedPaths, marker]) =>
    messages.encodeRequest({ ...standbyParts, marker, timeoutMs: 60_000 }, { watchedPaths }),
  );
const wakeRequest = fc
  .tuple(text, often(fc.string({ minLength: 1 }), fc.constantFrom("", "a".repeat(4097))), fc.boolean())
  .map(([script, gateText, isChecked]) => messages.encodeRequest({ ...standbyParts, script }, { gateText, isChecked }));
const checks = fc.array(often(fc.constant(encodeFrame(Frame.check)), anyFrame), { maxLength: 3 }).map(Buffer.concat);
const waking = fc.tuple(standbyRequest, checks, often(wakeRequest, confinedRequest)).map(Buffer.concat);
const connectionId = often(fc.nat(4), edgyNumber);
const forwarded = fc
  .array(
    fc.oneof(
      fc
        .tuple(fc.constantFrom(Frame.select, Frame.select, Frame.close), connectionId)
        .map(([type, id]) => encodeFrame(type, [id])),
      fc.uint8Array().map((bytes) => encodeFrame(Frame.data, [], bytes)),
    ),
    { maxLength: 16, size: "max" },
  )
  .map(Buffer.concat);
const stream = damaged(fc.array(fc.oneof(request, oddRequest, setup, anyFrame), { maxLength: 4 }).map(Buffer.concat));

test("the keeper takes every request of ours, and no stream makes it misread or touch other memory", () => {
  const harness = `${scratchFolder()}/fuzz`;
  const parts = "wire fields setup request relay terminal forward events label system/linux".split(" ");
  const drivers = ["keeper", "sandbox", "forward", "standby"].map((part) => `test/fuzz/${part}.c`);
  const sources = [...drivers, ...parts.map((part) => `native/${part}.c`)];
  // The linker drops the parts of the sandbox that would act on the rules.
  const flags = ["-D_GNU_SOURCE", "-Inative", ...SANITIZERS, "-O0", "-ffunction-sections", "-Wl,--gc-sections"];
  execFileSync("cc", [...flags, ...sources, "-o", harness], { cwd: ROOT });
  function count(what: (typeof COUNTS)[number], streams: fc.Arbitrary<Buffer>): number[] {
    const inputs = fc.sample(fc.tuple(fc.nat(12), streams), RUNS).map(([piece, bytes]) => Buffer.of(piece, ...bytes));
    const input = withSizes(inputs);
    const { status, stdout, stderr } = spawnSync(harness, { input, encoding: "utf8", maxBuffer: Infinity });
    const lines = stdout.match(/.+/g) ?? [];
    expect(status, `${stderr}\nThe input: ${inputs[lines.length]?.toString("hex")}`).toBe(0);
    return lines.map((line) => Number(line.split(" ")[COUNTS.indexOf(what)]));
  }
  expect(count("requests", request)).toEqual(Array(RUNS.numRuns).fill(1));
  expect(count("requests", stream)).toEqual(expect.arrayContaining([0, 1, 2]));
  expect(count("sandboxes", damaged(confinedRequest))).toEqual(expect.arrayContaining([0, 1]));
  expect(count("keepers", damaged(forwarded))).toEqual(expect.arrayContaining([0, 1, 2]));
  expect(count("woken", damaged(waking))).toEqual(expect.arrayContaining([0, 1]));
});

test("a damaged stream from a keeper reads the same, however it is split", () => {
  function read(chunks: Iterable<Buffer>) {
    const heard: string[] = [];
    const reader = new FrameReader((type, payload) => {
      const hex = payload.rest().toString("hex");
      const inPieces = [Frame.stdout, Frame.stderr, Frame.state, Frame.data].includes(type);
      heard.push(inPieces ? hex.replace(/../g, `${type}:$& `) : `${type}(${hex}) `);
    });
    return { ours: [...chunks].every((chunk) => reader.push(chunk)), heard: heard.join("") };
  }
  const property = fc.property(stream, pieceSizes, (bytes, sizes) => {
    expect(read(pieces(bytes, sizes))).toEqual(read([bytes]));
  });
  fc.assert(property, RUNS);
});

// They are called within a socket's read, where a throw would end the owner.
test("no payload makes a decoder throw, or find more processes than it holds", () => {
  const property = fc.property(fc.array(edgyNumber), fc.uint8Array(), (numbers, tail) => {
    const bytes = encodeFrame(0, numbers, tail).subarray(5);
    for (const decode of [messages.decodeFailure, messages.decodeLeftover, messages.decodeReport, messages.decodeReady])
      decode(new Payload(bytes));
    expect(messages.decodeMembers(new Payload(bytes), 2).processes.length * 24).toBeLessThanOrEqual(bytes.length);
  });
  fc.assert(property, RUNS);
});
