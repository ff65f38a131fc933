import fc from "fast-check";
import { expect, test } from "vitest";
import { Redactor, redactText } from "../../src/output/redact.js";

function redactInChunks(text, secrets, size) {
  const [redactor, bytes, parts] = [new Redactor(secrets), Buffer.from(text), []];
  for (let at = 0; at < bytes.length; at += size) parts.push(redactor.push(bytes.subarray(at, at + size)));
  return Buffer.concat([...parts, redactor.end()]).toString();
}

test("exactly the characters inside some secret are hidden, however the stream is split", () => {
  const word = (maxLength) => fc.string({ unit: fc.constantFrom("x", "y", "é"), minLength: 1, maxLength });
  const property = fc.property(
    word(30),
    fc.array(word(5), { maxLength: 3 }),
    fc.integer({ min: 1, max: 7 }),
    (text, secrets, size) => {
      const hidden = (index) =>
        secrets.some((secret) => [...secret].some((_, back) => back <= index && text.startsWith(secret, index - back)));
      const whole = redactInChunks(text, secrets, 1000);
      expect(whole.replaceAll("[redacted]", "")).toBe([...text].filter((_, index) => !hidden(index)).join(""));
      expect(redactInChunks(text, secrets, size)).toBe(whole);
    },
  );
  fc.assert(property, { seed: 2, numRuns: 2000 });
});

test("only what could start a secret is held back", () => {
  const redactor = new Redactor(["hunter2"]);
  expect(["Name: ", "a hun", "gry h"].map((text) => `${redactor.push(Buffer.from(text))}`)).toEqual([
    "Name: ",
    "a ",
    "hungry ",
  ]);
  expect(`${redactor.end()}`).toBe("h");
});

test("a secret that is part of the mark does not multiply it", () => {
  expect(redactText(redactText("an act", ["act"]), ["act"])).toBe("an [redacted]");
});
