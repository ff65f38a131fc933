// With a large maxOutputBytes, no output is cleaned in one turn of the event loop.
import { expect, test } from "vitest";
import { run, start } from "../../src/entries/index.js";
import { encodeInTurns } from "../../src/host/server/encode.js";
import { ByteQueue } from "../../src/output/byte-queue.js";
import { clean } from "../../src/output/clean.js";
import { cleanInSteps } from "../../src/output/clean-in-steps.js";
import { CleaningLosses } from "../../src/output/losses.js";
import { readLast, readPage } from "../../src/output/page.js";
import { Recorder } from "../../src/output/recorder.js";
import { shell } from "../support/host.js";

const MIB = 2 ** 20;

function recorderOf(maxOutputBytes: number, redact: string[] = []) {
  const options = { maxOutputBytes, maxSpillBytes: 0, keepSpill: false, job: true, redact };
  return new Recorder(options, { onDrain() {} } as never);
}

async function countingTurns<T>(work: () => Promise<T>): Promise<[T, number]> {
  let turns = 0;
  let next = setImmediate(function count() {
    turns++;
    next = setImmediate(count);
  });
  return [await work().finally(() => clearImmediate(next)), turns];
}

test("one huge line takes many turns, in a result, a page and a wait's text", async () => {
  const recorder = recorderOf(8 * MIB, ["secret"]);
  const filler = "x".repeat(1000);
  recorder.push(Buffer.from(`sec\x1b[1mret${filler}`.repeat(2100)));
  const readers = [
    () => readPage(recorder, 0, 8 * MIB),
    () => readLast(recorder, 0, recorder.total, 8 * MIB),
    () => recorder.finish(true),
  ];
  for (const read of readers) {
    const [{ text }, turns] = await countingTurns<{ text: string }>(read);
    expect([text === `[redacted]${filler}`.repeat(2100), turns >= 12]).toEqual([true, true]);
  }
});

test("the host encodes a long answer in many turns, and its client gets the same text", async () => {
  const text = 'a"😀\n\\'.repeat(MIB / 2);
  const result = { output: { text, bytes: 1 }, stderr: { text: `é${text}` }, absent: undefined };
  const [{ parts }, turns] = await countingTurns(() => encodeInTurns(result));
  expect([`${Buffer.concat(parts)}` === JSON.stringify(result), turns >= 12]).toEqual([true, true]);

  const { output } = await (await shell()).run(`yes '"😀' | head -n 300000`, { maxOutputBytes: 2 * MIB });
  expect(output.text === '"😀\n'.repeat(300_000)).toBe(true);
});

test("a large queue is not copied again as it grows to its size", () => {
  const [queue, chunk] = [new ByteQueue(80 * MIB), Buffer.alloc(20 * MIB)];
  const blocks = [1, 2, 3].map(() => {
    queue.append(chunk);
    return queue.view().buffer;
  });
  expect(new Set(blocks).size).toBe(1);
});

test("a large window holds the output back while it is compacted, and loses nothing that still arrives", async () => {
  const recorder = recorderOf(MIB / 4);
  recorder.push(Buffer.from(`first\n${`${"-".repeat(95)} 50%\r`.repeat(12_000)}`));
  expect(recorder.isHeld).toBe(true);
  recorder.push(Buffer.from(`${`${"-".repeat(95)} 60%\r`.repeat(12_000)}100%\nlast`));
  expect(await recorder.finish(true)).toMatchObject({ text: "first\n100%\nlast", truncated: false });
  await expect.poll(() => recorder.isHeld).toBe(false);
});

test("output that is held back between steps of redaction arrives whole", async () => {
  const { output } = await run("yes 'key s3cr3t' | head -n 200000", { redact: ["s3cr3t"], maxOutputBytes: 4 * MIB });
  expect(output.text === "key [redacted]\n".repeat(200_000)).toBe(true);
});

test("a command goes on after each compaction", async () => {
  const script = `echo first; yes '${"#".repeat(95)} 50%' | head -n 40000 | tr '\\n' '\\r'; echo done`;
  const options = { maxOutputBytes: MIB / 4 };
  for (const { output, warnings } of [await run(script, options), await start(script, options).result])
    expect([output.text, warnings]).toEqual(["first\ndone\n", []]);
});

test.each([
  ["a label", `${"Downloading 50%\r".repeat(500)}Done`, 0],
  ["a counter", `\r${"Read 12 files\r".repeat(500)}done`, 0],
  ["percentages that step back", `Copying 10%${"\b\b\b99%".repeat(500)}`, 0],
  ["a manual page with no line break", "N\bN_\bf ".repeat(20_000), 0],
  ["an error among redraws", `${"copying 10%\r".repeat(300)}error: no space\r${"copying 20%\r".repeat(300)}`, 1],
  ["a long frame", `${"a".repeat(5000)}\rb`, 1],
  ["backspaces at the start of a step", `${"a".repeat(1000)}\b\bbb`, 1],
  ["a picture", `a\x1bPq${"#".repeat(5000)}\x1b\\b`, 1],
])("a line that takes several steps has the text and the warnings of a short one: %s", (_, raw, count) => {
  const losses = new CleaningLosses();
  const steps = cleanInSteps(Buffer.from(raw), losses, false, 1000);
  let step = steps.next();
  while (!step.done) step = steps.next();
  expect([step.value === clean(raw), losses.warnings().length]).toEqual([true, count]);
  expect(losses.warnings()).toEqual(new CleaningLosses().inspect(Buffer.from(raw)).warnings());
});
