// A slow pattern must delay only its own call, and every pattern must keep its meaning.
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { regExpFrom } from "../../src/core/validate.js";
import { start } from "../../src/entries/index.js";
import { clean, everyFrame } from "../../src/output/clean.js";
import { automatonOf } from "../../src/output/patterns/automaton.js";
import { mostSteps } from "../../src/output/patterns/cost.js";
import { Matcher } from "../../src/output/patterns/matcher.js";
import { parsePattern, requiredText } from "../../src/output/patterns/syntax.js";
import { scanHere } from "../../src/output/patterns/thread.js";
import { shell } from "../support/host.js";

const TRAP = `${"a".repeat(40)}b`;
const ENDLESS = /^(a+)+\1$/m;
const { signal: never } = new AbortController();
const joined = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: "max" }).map((list) => list.join(""));

function job(script, options) {
  const started = start(script, options);
  onTestFinished(() => started.dispose());
  return started;
}

test("the automaton and the required text agree with the runtime's engine", () => {
  const pieces = String.raw`a b a B . \. \n \s \w [ab] [^a] [] [(|] \x61 \b \B ^ $ | * + ? *? {2} {1,2} {2,} { - ( ) (?: ) (a|) (a*) (?<n>b) (?=a) \1`;
  const texts = fc.array(joined([..."aabB.-{\n "], 8), { minLength: 12, maxLength: 12 });
  const flagSets = fc.constantFrom("", "m", "i", "s", "y", "gm", "u");
  let compared = 0;
  for (const [source, flags, list] of fc.sample(fc.tuple(joined(pieces.split(" "), 6), flagSets, texts), {
    seed: 1,
    numRuns: Number(process.env.FUZZ_RUNS ?? 600),
  })) {
    let pattern: RegExp;
    try {
      pattern = new RegExp(source, flags);
    } catch {
      continue;
    }
    const tree = parsePattern(pattern);
    if (!tree) continue;
    const indexes = list.map((text) => text.search(pattern));
    const matched = list.filter((text) => !pattern.ignoreCase && text.search(pattern) >= 0);
    expect(matched.filter((text) => !text.includes(requiredText(tree)))).toEqual([]);
    const automaton = automatonOf(tree, flags);
    if (!automaton) continue;
    const answer = scanHere({ source, flags, texts: list, maxHits: Infinity, automaton }, 10_000);
    expect([...answer.indexes], `${pattern} in ${JSON.stringify(list)}`).toEqual(indexes);
    compared++;
  }
  expect(compared).toBeGreaterThan(150);
});

test("only patterns that cannot backtrack far are judged to be quick", () => {
  const steps = (pattern) => mostSteps(parsePattern(pattern), pattern.flags, 16_000, 80);
  for (const quick of [/ready/, /port (\d+)/, /^error|fail$/im, /\d{4}-\d{2}/]) expect(steps(quick)).toBeLessThan(4e6);
  const slow = [ENDLESS, /(a|a)*b/, /\s+$/, /.*x/s, /.*.*.*x/, /(?=(a+)+b)/, /(a?){30}b/, /(?:){999999999}/];
  for (const pattern of slow) expect(steps(pattern), `${pattern}`).toBeGreaterThan(4e6);
  expect(() => regExpFrom("a".repeat(40_000), "")).toThrow("32768 characters");
  expect(() => regExpFrom("\\p{L}".repeat(65), "u")).toThrow("64 Unicode properties");
});

test("the short cuts find whatever cleaning joins or overwrites, and long strings", async () => {
  const raws = joined([..."ab\r\n\b\x07\0\x01\x1b[G\x85é", "\x1b[1m", "\x1b[G", "\x1b]0;t\x07"], 8);
  for (const raw of fc.sample(raws, { seed: 1, numRuns: 1000 })) {
    const frames = clean(raw.replaceAll("\x1b[G", "\r").replace(/\r+\n?/g, "\n"));
    expect(everyFrame(raw)).toBe(frames);
    expect(new Matcher(frames, never).mayMatch(Buffer.from(raw))).toBe(true);
  }
  const wanted = `${"a".repeat(100_000)}b${"a".repeat(300)}`;
  const texts = ["a".repeat(400_000), `${"a".repeat(777)}${wanted}`];
  expect(await new Matcher(wanted, never).indexesIn(texts, 2)).toEqual([-1, 777]);
});

test("while a scan is on another thread, no output is missed and no pause is overlooked", async () => {
  // The pattern is slow on the first line, and nothing of the middle of this output is kept.
  const flood = "yes 0123456789 | head -c 11000000";
  const script = `read; echo ${TRAP}; read; printf 'ok> '; read; echo; ${flood}; echo needle; ${flood}`;
  const started = job(script, { interactive: true, maxSpillBytes: 0 });
  const waits = [/(a+)+c|ok> $/, /^(?:a+)+$|^needle$/m].map((text) => started.waitFor({ text }));
  for (const text of ["b", "ok> "]) {
    await started.write("\n");
    await started.waitFor({ text });
  }
  await started.write("\n");
  const [prompt, needle] = await Promise.all(waits);
  expect(prompt.reason).toBe("matched");
  expect(needle).toMatchObject({ reason: "matched", cursor: 47 + 11e6 + 7 });
  expect((await started.result).ok).toBe(true);
});

test("a wait that is stuck holds back the job's output until it is aborted", async () => {
  const started = job(`echo ${TRAP}; read; head -c 40M /dev/zero`, { interactive: true, maxSpillBytes: 0 });
  await started.waitFor({ text: "b" });
  const stop = new AbortController();
  const stuck = started.waitFor({ text: ENDLESS }, { signal: stop.signal }).catch(({ code }) => code);
  await started.write("\n");
  await expect.poll(async () => (await started.status()).bytes).toBeGreaterThan(8 * 2 ** 20);
  expect((await started.waitFor({ exit: true }, { timeoutMs: 200 })).reason).toBe("timeout");
  expect((await started.status()).bytes).toBeLessThan(20 * 2 ** 20);
  stop.abort();
  expect(await stuck).toBe("ABORTED");
  expect((await started.result).ok).toBe(true);
});

test("the host answers other calls before a crowd of slow patterns, which can be cancelled", async () => {
  const started = (await shell()).start(`echo ${TRAP}; echo x,y,z; sleep 30`);
  await started.waitFor({ text: "z" });
  const stop = new AbortController();
  const { signal } = stop;
  const slow = Array.from({ length: 8 }, () => [
    started.waitFor({ text: ENDLESS }, { signal }),
    started.search(ENDLESS, { signal }),
  ]);
  const outcomes = Promise.all(slow.flat().map((call) => call.catch(({ code }) => code)));
  expect((await started.read()).text).toContain(TRAP);
  expect((await started.search(/^(?:\w+,)+z$/)).matches).toEqual([{ cursor: 42, text: "x,y,z" }]);
  stop.abort();
  expect(await outcomes).toEqual(Array(16).fill("ABORTED"));
});
