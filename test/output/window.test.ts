import fc from "fast-check";
import { expect, test } from "vitest";
import { clean } from "../../src/output/clean.js";
import { excerpt } from "../../src/output/excerpt.js";
import { inTurns } from "../../src/output/in-turns.js";
import { OutputWindow } from "../../src/output/window.js";

const piece = fc.constantFrom("plain\n", "😀é", "\x1b[31mred\x1b[0m\n", "50%\r", "\0", "x".repeat(300));
const stream = fc
  .array(fc.tuple(piece, fc.nat(3000)), { maxLength: 6 })
  // Redraws get a line of their own: the head of a line longer than the window is fixed before a later one comes.
  .map((runs) => runs.map(([text, count]) => (text.endsWith("\r") ? "\n" : "") + text.repeat(count)).join(""));

test("the window shows the true ends of the clean stream, well-formed and within its size", async () => {
  const property = fc.asyncProperty(
    stream,
    fc.integer({ min: 200, max: 3000 }),
    fc.integer({ min: 999, max: 300_000 }),
    async (body, maxBytes, size) => {
      const text = `first\n${body}\nlast`;
      const [bytes, window, whole] = [Buffer.from(text), new OutputWindow(maxBytes), clean(text)];
      for (let at = 0; at < bytes.length; at += size) window.push(bytes.subarray(at, at + size));
      const ends = window.ends();
      expect(window.total).toBe(bytes.length);
      if (ends.tail === undefined) expect(ends.head === whole).toBe(true);
      if (Buffer.byteLength(whole) <= maxBytes) return;
      const shown = await inTurns(excerpt(ends, maxBytes, bytes.length, "here"));
      const [head, tail] = shown.split(/\n\[hawser: .*\]\n/);
      expect([whole.startsWith(head), whole.endsWith(tail), head.slice(0, 5), tail.slice(-4)]).toEqual([
        true,
        true,
        "first",
        "last",
      ]);
      expect([shown.includes("\ufffd"), Buffer.byteLength(shown) <= maxBytes]).toEqual([false, true]);
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 150 });
});

test.each([
  [0, "[hawser: 26 of 26 bytes omitted; here]\n"],
  [6, "abc\n[hawser: 20 of 26 bytes omitted; here]\nxyz"],
])("a window of %d bytes has its notice on top", async (maxBytes, expected) => {
  expect(await inTurns(excerpt({ head: "abcdefghijklmnopqrstuvwxyz" }, maxBytes, 26, "here"))).toBe(expected);
});
