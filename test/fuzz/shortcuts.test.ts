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
const outcome = (bytes: Buffer) => [clean(`${bytes}`), new CleaningLosses().inspect(bytes).warnings()];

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
    expect(outcome(thinned)).toEqual(outcome(raw));
  });
  fc.assert(property, RUNS);
  expect(shortened).toBeGreaterThan(RUNS.numRuns / 4);
});

test("leaving out repeated cycles of frames changes neither the text nor the warnings", () => {
  const frame = textOf([..."⠋⠙|/-1%a ,\b", "...", "\x1b[K", "\x1b[G", "\x1b[2C", "read ", "\r"], 4);
  const frames = fc.array(frame, { minLength: 1, maxLength: 4 }).map((all) => `\r${all.join("\r")}`);
  const cycle = fc.tuple(frames, fc.integer({ min: 250, max: 600 }), textOf([..."\r\n\0a1%⠋", "read "], 3));
  let shortened = 0;
  const property = fc.property(fc.array(cycle, { minLength: 1, maxLength: 2 }), (cycles) => {
    const raw = Buffer.concat(cycles.flatMap(([text, size, after]) => [Buffer.alloc(size, text), Buffer.from(after)]));
    const thinned = withoutInnerFrames(raw);
    if (thinned.length < raw.length / 2) shortened++;
    expect(outcome(thinned)).toEqual(outcome(raw));
  });
  fc.assert(property, RUNS);
  expect(shortened).toBeGreaterThan(RUNS.numRuns / 5);
});

const ESCAPES = [
  "\x1b[1m",
  "\x1b[1m\x1b[m\x1b[K",
  "\x1b(B",
  "\x1b]0;a\x1b\\",
  "\x1b]8;;ab\x07",
  "\x1b]",
  "\x1b[m".repeat(4),
  "\x1b[1 q",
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

test("a word is not ruled out, whatever stands between its letters", () => {
  const gap = textOf([...ESCAPES, "|\b", "é\b", "xy\b\b", "\x07".repeat(9), ...Array(12).fill("")], 2);
  const matchers = ["abc1", /zz|ABC\d/i].map((pattern) => new Matcher(pattern, new AbortController().signal));
  let matched = 0;
  const property = fc.property(fc.array(gap, { minLength: 5, maxLength: 5 }), (gaps) => {
    const raw = gaps.map((text, at) => text + "abc1".charAt(at)).join("");
    if (!everyFrame(raw).includes("abc1")) return true;
    matched++;
    return matchers.every((matcher) => matcher.mayMatch(Buffer.from(raw)));
  });
  fc.assert(property, RUNS);
  expect(matched).toBeGreaterThan(RUNS.numRuns / 4);
});

test.each([
  ["colours after a start of the word", "\x1b[32mdone\x1b[0m ne\x1b[1mve\x1b[m\n"],
  ["links", "\x1b]8;;file:///a\x1b\\main\x1b]8;;\x1b\\ \x1b]8;;file:///a\x07line\x1b]8;;\x07\n"],
  ["an unusual escape after other text", "a\x1b=b\x07\n"],
  ["a spinner that steps back", "one moment |\b/\b-\b\\\b \n"],
])("output with %s is ruled out without being cleaned", (_, raw) => {
  for (const pattern of ["never", /never|failed/i])
    expect(new Matcher(pattern, new AbortController().signal).mayMatch(Buffer.from(raw))).toBe(false);
});

test.each(["ready", /READY|failed/i, /\w{5}\d/])("%s is found wherever a large chunk ends in it", async (pattern) => {
  const options = { maxOutputBytes: 1000, maxSpillBytes: 0, keepSpill: false, job: true, redact: [] };
  const filler = "x y\n".repeat(25_000);
  const words = ["ready1", "re\x1b[1mad\x1b[my1", `re${"\x1b[m".repeat(5)}ady1`, "re\x1b]8;;\x07ady1", "rex\bady1"];
  for (const word of words) {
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
