// Seeded inputs, mostly near to what is valid, because random bytes rarely get past a reader's first check.
import fc from "fast-check";
import { vi } from "vitest";

/** `FUZZ_SEED=7 FUZZ_RUNS=20000 npx vitest run test/fuzz` searches further. */
export const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 1000) };

vi.setConfig({ testTimeout: 60 * RUNS.numRuns });

export const edgyNumber = fc.oneof(
  fc.nat(4),
  fc.constantFrom(-0, -1, 0.5, 1.5, 255, 256, 511, 512, 65535, 65536, 2 ** 27, 2 ** 32, 2 ** 64, Infinity, Number.NaN),
  fc.double(),
);

export const pieceSizes = fc.array(fc.integer({ min: 1, max: 64 }), { minLength: 1 });

export function* pieces(bytes: Buffer, sizes: number[]): Generator<Buffer> {
  for (let at = 0, turn = 0; at < bytes.length; ) {
    const from = at;
    at += sizes[turn++ % sizes.length];
    yield Buffer.from(bytes.subarray(from, at));
  }
}

/** As it is, or with a few bytes replaced, added or removed. */
export function damaged(stream: fc.Arbitrary<Buffer>): fc.Arbitrary<Buffer> {
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(2), fc.uint8Array({ maxLength: 2 })), { maxLength: 2 });
  return fc.tuple(stream, edits).map(([whole, all]) =>
    all.reduce((bytes, [place, removed, added]) => {
      const at = place % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
    }, whole),
  );
}

/** The sample, in which any part may be missing, in an array, or any other JSON. */
export function near(sample: unknown): fc.Arbitrary<unknown> {
  const parts = Object.entries(typeof sample === "object" ? (sample ?? {}) : {});
  const inner = Array.isArray(sample)
    ? fc.tuple(...sample.map(near))
    : parts.length > 0
      ? fc.record(Object.fromEntries(parts.map(([key, value]) => [key, near(value)])))
      : fc.constant(sample);
  const wrong = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(undefined, null, [sample], { toString: 0 }));
  return fc.oneof({ arbitrary: inner, weight: 12 }, wrong);
}

export function linesNear(...samples: unknown[]): fc.Arbitrary<Buffer> {
  const values = fc.array(fc.oneof(...samples.map(near)));
  return values.map((all) => Buffer.from(all.map((value) => `${JSON.stringify(value)}\n`).join("")));
}

/** The input of a program in C: each part comes after its size in 32 bits. */
export function withSizes(parts: Buffer[]): Buffer {
  return Buffer.concat(parts.flatMap((bytes) => [Buffer.from(Uint32Array.of(bytes.length).buffer), bytes]));
}
