// Error codes are a contract, so docs/reference/errors.md must list exactly the codes that the source has.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { DETAIL_NAMES } from "../../src/core/errors.js";
import { CLI, startProcess } from "../support/owner.js";
import { ROOT } from "../support/programs.js";
import { textOf } from "./pages.js";

const DECLARATIONS = textOf("src/core/codes.ts");
const OTHER_SOURCES = readdirSync(`${ROOT}src`, { recursive: true })
  .filter((name) => name.endsWith(".ts") && name !== "core/codes.ts")
  .map((name) => textOf(`src/${name}`))
  .join("\n");

const all = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found).sort();
const declared = (start) => all(DECLARATIONS.split(start)[1].split(";")[0], /"([A-Z_]+)"/g);
const section = (title) => textOf("docs/reference/errors.md").split(`\n## ${title}\n`)[1].split("\n## ")[0];
const listed = (title) => all(section(title), /^\| `([A-Z_]+)` /gm);

const ERRORS = declared("export type ErrorCode");
const WARNINGS = declared("export interface Warning");

test("the page lists each error code once, and no other", () => {
  expect(listed("Error codes")).toEqual(ERRORS);
});

test("the page lists each warning code once, and no other", () => {
  expect(listed("Warnings")).toEqual(WARNINGS);
});

test("the page lists the codes that no HawserError has", () => {
  const given = all(OTHER_SOURCES, /\bcode(?::| =) (?:[^\n"]+ [?:] )?"([A-Z]+_[A-Z_]+|INTERNAL)"/g);
  const outside = new Set(given.filter((code) => ![...ERRORS, ...WARNINGS].includes(code)));
  expect(listed("Codes outside the library")).toEqual([...outside]);
});

test("each declared code is used", () => {
  expect([...ERRORS, ...WARNINGS].filter((code) => !OTHER_SOURCES.includes(`"${code}"`))).toEqual([]);
});

test("the page has each field of HawserError", () => {
  expect(all(section("`HawserError`"), /`(\w+)`/g)).toEqual(expect.arrayContaining(["code", ...DETAIL_NAMES]));
});

test("the page has the exit codes of each subcommand", async () => {
  const { stdout } = await startProcess([process.execPath, CLI, "--help"]).ended;
  const subcommands = all(stdout, /^ {2}hawser (\w+)/gm);
  expect(all(section("Exit codes"), /`(\w+)[` ]/g)).toEqual(expect.arrayContaining(["run", ...subcommands]));
});
