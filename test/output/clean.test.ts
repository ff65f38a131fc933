import fc from "fast-check";
import { expect, test } from "vitest";
import { clean } from "../../src/output/clean.js";

test.each([
  ["\x1b[1;38:5:196mred\x1b[m", "red"],
  ["\x1b]0;a title, with spaces\x07text", "text"],
  ["\x1b]8;;http://example.com/a b\x1b\\link\x1b]8;;\x1b\\", "link"],
  ["\x1b(B\x1b[?25l\x1b[2 q\x1b7text\x07", "text"],
  ["\x1b]never ended\nnext", "never ended\nnext"],
  ["a\r\nb\r\r\n", "a\nb\n"],
  ["10%\r20%\r", "20%"],
  ["working\r\x1b[Kdone\n", "done\n"],
  ["⠋ a\x1b[2K\x1b[1G⠙ b", "⠙ b"],
  ["b\bbo\bo_\bl", "bol"],
  ["10%\b\b\b99%\b\b\b", "99%"],
  ["a\0b\x01\x7f\x9b\x1b", "a␀b\ufffd\ufffd\ufffd\ufffd"],
  ["\ufeff\ttab", "\ufeff\ttab"],
])("%j reads %j", (raw, expected) => {
  expect(clean(raw)).toBe(expected);
});

test("clean text has no control character, and cleaning it again changes nothing", () => {
  const raw = fc.string({ unit: fc.constantFrom(..."\x1b\x1b[]\\;1mG\r\n\b\x07\0\x9b a😀"), maxLength: 40 });
  const property = fc.property(raw, (text) => {
    expect(clean(text).replace(/[\n\t]/g, "")).not.toMatch(/\p{Cc}/u);
    expect([clean(clean(text)), clean(text).isWellFormed()]).toEqual([clean(text), true]);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test.each(["\x1b]", "\x1b[;", ";", "\r", "\b", "a\b", " "])("a million of %j do not make it hang", (unit) => {
  expect(clean(`\x1b[${unit.repeat(1e6)}\nend`).endsWith("\nend")).toBe(true);
});
