// Each shortcut for heavy output gives the same result as the long way.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Lines } from "../../src/core/lines.js";
import { clean, everyFrame } from "../../src/output/clean.js";
import { TextFinder } from "../../src/output/find.js";
import { CleaningLosses } from "../../src/output/losses.js";
import { Matcher } from "../../src/output/patterns/matcher.js";
import { Recorder } from "../../src/output/recorder.js";
import { withoutInnerFrames } from "../../src/output/thin.js";
import { pieceSizes, pieces, RUNS } from "./inputs.js";

const textOf = (parts: string[], maxLength: number) =>
  fc.string({ unit: fc.constantFrom(...parts), maxLength, size: "max" });

test("leaving out the inner frames of a display changes neither its text nor its warnings", () => {
  const frame = textOf([..."###%a ,./é", "...", " MiB", "\x1b[K", "\x1b[#G", "\x1b[#C", "read "], 4);
  const digits = fc.array(fc.constantFrom(..."111129"), { minLength: 1, maxLength: 30, size: "max" });
  const run = fc.tuple(frame, digits, fc.constantFrom("", "", "", "\n", "\r", "\b", "\0\0", "1", "a", "11 a"));
  let shortened = 0;
  const property = fc.property(fc.array(run, { maxLength: 3 }), (runs) => {
    const texts = runs.map(([shape, all, after]) => all.map((n) => `${shape.replaceAll("#", n)}\r`).join("") + after);
    const raw = Buffer.from(texts.join(""));
    const thinned = withoutInnerFrames(raw);
    if (thinned.length < raw.length) shortened++;
    const outcome = (bytes: Buffer) => [clean(`${bytes}`), new CleaningLosses().inspect(bytes).warnings()];
    expect(outcome(thinned)).toEqual(outcome(raw));
  });
  fc.assert(property, RUNS);
  expect(shortened).toBeGreaterThan(RUNS.numRuns / 4);
});

const ESCAPES = [
  "\x1b[1m",
  "\x1b[1m\x1b[m\x1b[K",
  "\x1b(B",
  "\x1b]0;a\x1b\\",
  "\x1b=",
  "\x1b[",
  "\x1b[G",
  "\x07",
  "\b",
];
const ATOMS = [..."aabk1{. é", "\\d", "\\w", "\\s", "\\b", "^", "[a-k]", "[^a]", "(?:a|b1)", "(a|)", "(?!a)", "|"];
const source = fc
  .array(fc.tuple(fc.constantFrom(...ATOMS), fc.constantFrom("", "", "", "", "+", "?", "{2}", "{1,2}")), {
    maxLength: 4,
  })
  .map((parts) => parts.flat().join(""));

function compile(text: string, flags: string): RegExp | string {
  try {
    return flags === "text" ? text.replace(/[^\w é]/g, "") : new RegExp(text, flags);
  } catch {
    return "ab";
  }
}

test("no output that a pattern matches is ruled out", () => {
  const flags = fc.constantFrom("text", "", "m", "i", "iu");
  const outputs = fc.array(textOf([..."aaabbkA11{ é\u212a\r\n", ...ESCAPES], 8), { minLength: 30, maxLength: 30 });
  let ruledOut = 0;
  const property = fc.property(source, flags, outputs, (text, flag, raws) => {
    const pattern = compile(text, flag);
    const matcher = new Matcher(pattern, new AbortController().signal);
    const missed = raws.filter((raw) => !matcher.mayMatch(Buffer.from(raw)));
    ruledOut += missed.length;
    return missed.every((raw) => everyFrame(raw).search(pattern) < 0);
  });
  fc.assert(property, { ...RUNS, examples: [["a1", "i", ["a\x1b[1"]]] });
  expect(ruledOut).toBeGreaterThan(RUNS.numRuns);
});

test.each(["ready", /READY|failed/i, /\w{5}\d/])("%s is found wherever a large chunk ends in it", async (pattern) => {
  const options = { maxOutputBytes: 1000, maxSpillBytes: 0, keepSpill: false, job: true, redact: [] };
  const filler = "x y\n".repeat(25_000);
  for (const word of ["ready1", `re\x1b[1mad\x1b[my1`, `re${"\x1b[m".repeat(5)}ady1`]) {
    const bytes = Buffer.from(`${filler}${word}\n${filler}`);
    for (let cut = filler.length - 1; cut <= filler.length + word.length + 1; cut++) {
      const recorder = new Recorder(options, { onDrain() {} } as never);
      const finder = new TextFinder(recorder, pattern, 0);
      let found: number | undefined;
      for (const chunk of [bytes.subarray(0, cut), bytes.subarray(cut)]) {
        recorder.push(chunk);
        finder.push(chunk);
        found ??= await finder.next();
      }
      const lineEnd = filler.length + word.length + 1;
      expect([lineEnd, Math.min(cut, lineEnd)]).toContain(found);
      expect(found).toBeGreaterThanOrEqual(lineEnd - 2);
    }
  }
});

test("raw bytes between lines arrive whole, however the stream is cut", () => {
  const payloads = fc.array(textOf([..."\n1é"], 9), { maxLength: 5 });
  const property = fc.property(payloads, pieceSizes, (sent, sizes) => {
    const stream = Buffer.from(sent.map((text) => `${Buffer.byteLength(text)}\n${text}`).join(""));
    const lines = new Lines(10);
    const received: string[] = [];
    const parts: Uint8Array[] = [];
    function onBytes(piece: Uint8Array, isLast: boolean) {
      parts.push(piece);
      if (isLast) received.push(`${Buffer.concat(parts.splice(0))}`);
    }
    for (const piece of pieces(stream, sizes))
      for (const line of lines.push(piece)) lines.takeRaw(Number(line), onBytes);
    expect(received).toEqual(sent);
  });
  fc.assert(property, RUNS);
});
