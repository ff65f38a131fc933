// The readers of a user's SQL and of a command's output.
import fc from "fast-check";
import { expect, test } from "vitest";
import { clean, completeLength, settledLength } from "../../src/output/clean.js";
import { cleanInSteps } from "../../src/output/clean-in-steps.js";
import { endWithin, sizeInSteps, startWithin } from "../../src/output/fit.js";
import type { Steps } from "../../src/output/in-turns.js";
import { endThatFits, jsonBytes, startThatFits } from "../../src/output/json-size.js";
import { CleaningLosses } from "../../src/output/losses.js";
import { redactInSteps, redactText } from "../../src/output/redact.js";
import { overwritesText } from "../../src/output/redraws.js";
import { OutputWindow } from "../../src/output/window.js";
import { nextToken, tokens } from "../../src/sql/lex.js";
import { positionAt } from "../../src/sql/position.js";
import { originOf, splitStatements } from "../../src/sql/split.js";
import { damaged, pieceSizes, pieces, RUNS } from "./inputs.js";
import { ALL_DIALECTS, OUTPUT_PARTS, SQL_PARTS } from "./texts.js";

const textOf = (parts: string[]) => fc.string({ unit: fc.constantFrom(...parts), maxLength: 40, size: "max" });
const dialect = fc.constantFrom(...Object.values(ALL_DIALECTS));
const output = damaged(textOf(OUTPUT_PARTS).map((text) => Buffer.from(text)));

test("the tokens of any SQL are parts of it, in order", () => {
  const property = fc.property(textOf(SQL_PARTS), dialect, (sql, rules) => {
    let at = 0;
    for (const { text, start, end } of tokens(sql, rules)) {
      if (start < at || end <= start || end > sql.length || text !== sql.slice(start, end)) return false;
      at = end;
    }
    return true;
  });
  fc.assert(property, RUNS);
});

test("any SQL is refused with a reason, or split into parts that stand where they are said to", () => {
  const property = fc.property(textOf(SQL_PARTS), dialect, (sql, rules) => {
    let statements: ReturnType<typeof splitStatements> = [];
    try {
      statements = splitStatements(sql, rules);
    } catch (error) {
      expect(error.message).toMatch(/ends in a lone CR|DELIMITER on line/);
    }
    let at = 0;
    for (const statement of statements) {
      const origin = originOf(statement);
      const start = [...sql].slice(0, origin.character - 1).join("").length;
      expect([start >= at, sql.startsWith(statement.text, start), origin]).toEqual([
        true,
        true,
        positionAt(sql, start),
      ]);
      at = start + statement.text.length;
    }
  });
  fc.assert(property, RUNS);
});

// Each of these would take minutes if the rest of the text were read again for each statement.
test("no run of short statements makes the splitter hang", () => {
  const { mysql, mysql9 } = ALL_DIALECTS;
  const tail = "b".repeat(2e6);
  expect(splitStatements(`delimiter $$\n${"a$$".repeat(20_000)}${tail}`, mysql)).toHaveLength(20_001);
  expect(splitStatements(`delimiter [\n${"[".repeat(20_000)}${tail}`, mysql9)).toHaveLength(1);
  expect(() => splitStatements(`delimiter ${"(".repeat(65)}\n`, mysql)).toThrow("at most 64 characters");
  const changes = "set sql_mode='';\r".repeat(10_000);
  expect(splitStatements(changes, mysql)).toHaveLength(10_000);
  const hidden = `${changes}set sql_mode='no_backslash_escapes'; delete from t where '\\' -- '\rand a\n;`;
  expect(() => splitStatements(hidden, mysql)).toThrow("ends in a lone CR");
});

test("ten million blanks exhaust the stack of no pattern", () => {
  expect(nextToken(`E''${"\n".repeat(1e7)}x`, 0, ALL_DIALECTS.postgres).text).toBe("E''");
  expect(overwritesText(`\r😀a...${" ".repeat(1e7)}x\rx`, false)).toBe(true);
});

test("any output is cleaned the same, however it is cut", () => {
  const property = fc.property(output, pieceSizes, (bytes, sizes) => {
    const whole = clean(bytes.toString());
    const window = new OutputWindow(1000);
    for (const piece of pieces(bytes, sizes)) window.push(piece);
    // A window that fills up cleans what it has as far as a line break, and later cleans that again with the rest.
    const head = bytes.subarray(0, sizes[0]);
    const end = settledLength(head);
    const early = clean(clean(bytes.toString("utf8", 0, end)) + bytes.toString("utf8", end));
    expect([window.ends().head, early, clean(whole)]).toEqual([whole, whole, whole]);
    expect(whole).not.toMatch(/[^\P{Cc}\n\t]/u);
    const complete = completeLength(head);
    if (complete < head.length)
      expect(bytes.toString("utf8", 0, complete) + bytes.toString("utf8", complete)).toBe(`${bytes}`);
  });
  fc.assert(property, RUNS);
});

function atOnce<Result>(steps: Steps<Result>): Result {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

test("output that is cleaned in steps is the same, and bytes that are not UTF-8 get the same warning", () => {
  const isUndecodable = (losses: CleaningLosses) => losses.warnings().some(({ code }) => code === "TEXT_NOT_UTF8");
  const property = fc.property(output, fc.integer({ min: 1, max: 20 }), (bytes, size) => {
    const losses = new CleaningLosses();
    expect(atOnce(cleanInSteps(bytes, losses, false, size))).toBe(clean(`${bytes}`));
    expect(isUndecodable(losses)).toBe(isUndecodable(new CleaningLosses().inspect(bytes)));
  });
  fc.assert(property, RUNS);
});

test("text that is measured and cut in steps keeps as many whole characters as fit", () => {
  const property = fc.property(
    textOf([..."aé世😀"]),
    fc.nat(60),
    fc.integer({ min: 2, max: 9 }),
    (text, most, step) => {
      const fitting = (all: string[]) =>
        all.filter((_, at) => Buffer.byteLength(all.slice(0, at + 1).join("")) <= most);
      expect(atOnce(sizeInSteps(text, Buffer.byteLength, step))).toBe(Buffer.byteLength(text));
      expect(atOnce(startWithin(text, most, step))).toBe(fitting([...text]).join(""));
      expect(atOnce(endWithin(text, most, step))).toBe(
        fitting([...text].reverse())
          .reverse()
          .join(""),
      );
    },
  );
  fc.assert(property, RUNS);
});

test("text that is cut to its size in JSON keeps as many whole characters as fit", () => {
  const property = fc.property(textOf([...'aé😀"\n\x01']), fc.nat(80), (text, most) => {
    const fitting = (all: string[]) => all.filter((_, at) => jsonBytes(all.slice(0, at + 1).join("")) <= most);
    expect(startThatFits(text, most)).toBe(fitting([...text]).join(""));
    expect([...endThatFits(text, most)].reverse()).toEqual(fitting([...text].reverse()));
  });
  fc.assert(property, RUNS);
});

test("secrets are hidden as a plain search would hide them, wherever a step ends", () => {
  const secrets = fc.array(fc.string({ unit: fc.constantFrom(..."aab😀d"), minLength: 1, maxLength: 5 }), {
    maxLength: 4,
  });
  const text = textOf([..."aaab😀d", "[redacted]"]);
  const property = fc.property(text, secrets, fc.integer({ min: 1, max: 12 }), (whole, all, size) => {
    const expected = whole.split("[redacted]").map((part) => {
      let [shown, hiddenUntil] = ["", 0];
      for (let at = 0; at < part.length; at++) {
        const end = Math.max(...all.map((secret) => (part.startsWith(secret, at) ? at + secret.length : 0)), 0);
        if (at >= hiddenUntil) shown += end > 0 ? "[redacted]" : part[at];
        hiddenUntil = Math.max(hiddenUntil, end);
      }
      return shown;
    });
    const hidden = [redactText(whole, all), atOnce(redactInSteps(whole, all, size))];
    expect(hidden).toEqual(Array(2).fill(expected.join("[redacted]")));
  });
  fc.assert(property, RUNS);
});
