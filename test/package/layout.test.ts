import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CAPABILITIES } from "../../src/process/capabilities.js";
import { ROOT } from "../support/programs.js";

const ROWS = [
  ["platform"],
  ["core"],
  ["programs", "files"],
  ["process", "output", "ledger"],
  ["sandbox"],
  ["exec"],
  ["leases", "checkpoints"],
  ["sql"],
  ["commands"],
  ["shell", "git"],
  ["agents"],
  ["pipelines"],
  ["tools"],
  ["mcp"],
  ["host", "adapters", "reconcile"],
  ["cli", "entries"],
];
const rowOf = (folder) => ROWS.findIndex((row) => row.includes(folder));
const importsOf = (url) =>
  [...readFileSync(url, "utf8").matchAll(/(?:from |^import |import\()"(.+?)"/gm)].map(([, name]) => name);

test("a folder imports only from rows above its own", () => {
  const source = new URL("../../src/", import.meta.url);
  const folderOf = (url) => url.href.slice(source.href.length).split("/")[0];
  const files = readdirSync(source, { recursive: true }).filter((name) => name.endsWith(".ts"));
  const wrong = files.flatMap((name) => {
    const file = new URL(name, source);
    const from = folderOf(file);
    const targets = importsOf(file)
      .filter((path) => path.startsWith("."))
      .map((path) => folderOf(new URL(path, file)));
    const allowed = (to) => to === from || rowOf(to) < rowOf(from) || from === "entries";
    return rowOf(from) < 0 ? [name] : targets.filter((to) => !allowed(to)).map((to) => `${name} imports ${to}`);
  });
  expect([files.length > 0, wrong]).toEqual([true, []]);
});

test.each(["", "/host", "/pi", "/openai-agents", "/ai-sdk", "/claude-agent-sdk"])(
  "importing hawser%s loads no third-party code, and few files",
  (subpath) => {
    const built = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).exports[`.${subpath}`].default;
    const [files, names] = [new Set([new URL(built, `file://${ROOT}`).href]), []];
    for (const file of files) {
      // Static imports only: what `import()` names is loaded when it is used.
      for (const [, name] of readFileSync(new URL(file), "utf8").matchAll(
        /(?:^|[;}])\s*(?:(?:import|export)\b[^;"()]*?from|import)\s*"(.+?)"/gm,
      )) {
        if (name.startsWith(".")) files.add(new URL(name, file).href);
        else names.push(name);
      }
    }
    expect([names.includes("node:net"), names.filter((name) => !name.startsWith("node:"))]).toEqual([true, []]);
    expect(files.size).toBeLessThanOrEqual(subpath ? 5 : 3);
  },
);

test("the docs list exactly what each back end guarantees", () => {
  const rows = readFileSync(`${ROOT}docs/reference/back-ends.md`, "utf8")
    .replace(/ +/g, " ")
    .match(/^\|.*\| (yes|no) \| (yes|no) \| (yes|no) \|$/gm);
  const word = (holds) => (holds ? "yes" : "no");
  expect(rows).toEqual(
    Object.values(CAPABILITIES).map(
      (row) => `| ${row.guarantee} | ${word(row.keeper)} | ${word(row.tracking)} | ${word(row.portable)} |`,
    ),
  );
});
