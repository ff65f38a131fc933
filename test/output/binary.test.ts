import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { clean } from "../../src/output/clean.js";
import { foldLines } from "../../src/output/fold.js";
import { CleaningLosses } from "../../src/output/losses.js";
import { OutputWindow } from "../../src/output/window.js";

const TEXT = '{"status":"ok","file":"report.bin"}';
const noise = createHash("shake256", { outputLength: 4000 })
  .update("noise")
  .digest()
  .filter((byte) => byte !== 0x0a);

test.each([
  ["in its middle", "\x1f\x8b\x08\0\r"],
  ["first", "\r"],
  ["after a byte that is not UTF-8", "\x8b\r"],
  ["after backspaces", "\b\b\b\b\0\0\r"],
])("text stays before binary data with a carriage return %s", (_, start) => {
  const bytes = Buffer.concat([Buffer.from(TEXT), Buffer.from(start, "latin1"), noise]);
  const shown = foldLines(clean(bytes.toString())).map(({ text }) => text);
  expect(shown).toEqual([`${TEXT}\n`, expect.stringContaining("[binary data")]);
});

test("a short text stays too", () => {
  const shown = foldLines(clean(`total 12${Buffer.concat([Buffer.of(0xff), noise])}`));
  expect(shown.map(({ text }) => text)).toEqual(["total 12\n", expect.stringContaining("[binary data")]);
});

test.each([TEXT, "Fetching the report...", "Saved 100%"])("%s stays before any data, or else has a warning", (text) => {
  const starts = [..."\r\b\n\0\x1b\x8bq1 "];
  let overwritten = 0;
  for (const start of starts.flatMap((a) => starts.flatMap((b) => starts.map((c) => a + b + c)))) {
    const bytes = Buffer.concat([Buffer.from(text + start, "latin1"), noise.subarray(0, 100)]);
    if (clean(`${bytes}`).includes(text)) continue;
    overwritten++;
    expect([start, new CleaningLosses().inspect(bytes).warnings()[0].message]).toEqual([
      start,
      expect.stringContaining("overwrote"),
    ]);
  }
  expect(overwritten).toBeGreaterThan(0);
});

test("binary data that overwrites nothing gets no warning that it did", () => {
  const warnings = new CleaningLosses().inspect(Buffer.from(`${TEXT}\r\0\0\xff\ra\bb`, "latin1")).warnings();
  expect(warnings.map(({ code }) => code)).toEqual(["TEXT_NOT_UTF8"]);
});

test("it also stays in a long stream, whose frames after the data look like a display", () => {
  const bytes = Buffer.from(`10%\r${TEXT}\x1f\r${"50%\r".repeat(100_000)}`);
  const window = new OutputWindow(1000);
  for (let at = 0; at < bytes.length; at += 65_536) window.push(bytes.subarray(at, at + 65_536));
  expect(window.ends().head.slice(0, 200)).toBe(`10%\n${TEXT}\ufffd\ufffd${"50%\ufffd".repeat(50)}`.slice(0, 200));
});

test("a display in an old encoding, with a shifted character set or with telnet's NUL, is still redrawn", () => {
  expect(clean("\ufffd\ufffd 1%\r\ufffd\ufffd 2%\n\x0f1%\r2%\n1%\r\x002%\rdone")).toBe("\ufffd\ufffd 2%\n2%\ndone");
});

test("a manual page in an old encoding is still struck over", () => {
  expect(clean("\ufffd\b\ufffdT\bT _\b\ufffd_\bt")).toBe("\ufffdT \ufffdt");
});
