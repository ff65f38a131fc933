// Set FUZZ_SEED and FUZZ_RUNS to search further.
import fc from "fast-check";
import { expect, test } from "vitest";
import { undo } from "../../src/entries/index.js";
import { newProject } from "../support/checkpoints.js";

const name = fc.constantFrom("a", "a", "b", "b", "ignored", "$'\\xff\\n\\t'", "'é *'");
const path = fc.array(name, { minLength: 1, maxLength: 3, size: "xsmall" }).map((names) => `./${names.join("/")}`);
const text = fc.constantFrom("one", "two", "three");
const OPERATIONS = [
  (to, _, word) => `echo ${word} > ${to}`,
  (to, _, word) => `echo ${word} >> ${to}`,
  (to, _, word) => `truncate -s ${word === "one" ? 0 : word.length * 50_000} ${to}`,
  (to, _, word) => `chmod ${{ one: 700, two: 2755, three: 741 }[word]} ${to}`,
  (to) => `mkdir -p ${to}`,
  (to) => `rm -rf ${to}`,
  (to, from) => `mv -T ${from} ${to}`,
  (to, from) => `ln -sfT ${from} ${to}`,
  (to, from) => `ln -fT ${from} ${to}`,
  (to) => `rm -rf ${to}; mkdir -p ${to}; echo inner > ${to}/a`,
  (to, _, word) => `rm -rf ${to}; echo ${word} > ${to}`,
  (to, from) => `rm -rf ${to}; ln -sT ${from} ${to}`,
  (to) => `test -f ${to} && touch -r ${to} ../time && printf X 1<> ${to} && touch -r ../time ${to}`,
  (_to, _from, word) => `echo '${{ one: "a/", two: "*", three: "" }[word]}' > .gitignore`,
];
const operation = fc.tuple(fc.constantFrom(...OPERATIONS), path, path, text).map(([make, ...rest]) => make(...rest));
const script = fc.array(operation, { minLength: 1, maxLength: 10 }).map((lines) => `${lines.join("\n")}\ntrue`);
const START =
  "mkdir -p a/a a/b ignored/a; echo ignored/ > .gitignore; for f in b a/a/a a/a/b ignored/b; do echo $f > $f; done";

/** A folder that came or went with its contents is not listed beside them. */
function changesBetween(before, after) {
  const paths = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter((it) => before[it] !== after[it]);
  return paths.sort().flatMap((it) => {
    const kind = !before[it] ? "added" : after[it] ? "modified" : "deleted";
    if (kind !== "modified" && paths.some((other) => other.startsWith(`${it}/`))) return [];
    return [{ path: Buffer.from(it, "latin1").toString(), kind }];
  });
}

test("after any file operations and an undo, the tree is as before", { timeout: 600_000 }, async () => {
  const property = fc.asyncProperty(
    script,
    fc.array(script, { minLength: 1, maxLength: 3 }),
    async (setup, scripts) => {
      const project = newProject(`${START}; set +e\n${setup}`);
      const steps = [];
      for (const command of scripts) {
        const before = project.tree();
        const { changes, checkpoint, warnings } = await project.run(`exec 2>/dev/null\n${command}`);
        const after = project.tree();
        expect({ changes, warnings }).toEqual({ changes: changesBetween(before, after), warnings: [] });
        steps.unshift({ checkpoint, before, after });
      }
      const redos = [];
      for (const { checkpoint, before, after } of steps) {
        const undone = await undo(checkpoint);
        expect(project.tree()).toEqual(before);
        expect(undone).toMatchObject({ restored: changesBetween(after, before).map((it) => it.path), warnings: [] });
        redos.unshift({ checkpoint: undone.checkpoint, after });
      }
      for (const { checkpoint, after } of redos) {
        await undo(checkpoint);
        expect(project.tree()).toEqual(after);
      }
    },
  );
  const { FUZZ_SEED = 19, FUZZ_RUNS = 12 } = process.env;
  await fc.assert(property, { seed: Number(FUZZ_SEED), numRuns: Number(FUZZ_RUNS), endOnFailure: true });
});
