import { execFileSync, spawnSync } from "node:child_process";
import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/outside.js";
import { ROOT, SANITIZERS } from "../support/programs.js";
import { damaged, RUNS, withSizes } from "./inputs.js";

test("the keeper names exactly the stale entries of an index, and no damage makes it touch other memory", () => {
  const [harness, cwd] = [`${scratchFolder()}/fuzz`, scratchFolder()];
  execFileSync("cc", ["-D_GNU_SOURCE", "-pthread", ...SANITIZERS, "test/fuzz/stale.c", "-o", harness], { cwd: ROOT });
  mkdirSync(`${cwd}/a/b`, { recursive: true });
  for (const file of ["f", "a/f", "a/b/\t"]) writeFileSync(`${cwd}/${file}`, "");
  const real = ["", "a", "a/b", "f", "a/f", "a/b/\t"].map((path) => {
    const { ino, ctimeNs } = lstatSync(`${cwd}/${path}`, { bigint: true });
    return { inode: `${ino}`, time: `${ctimeNs / 1000n}`, path, isStale: false };
  });
  const number = fc.constantFrom("", "0", "9".repeat(40), `${2n ** 63n}`, `${2n ** 63n - 1n}`, `${2n ** 64n - 1n}`);
  const path = fc.constantFrom("gone", "f/x", "a/gone/x", ...[4095, 4096, 33_000].map((n) => `${"x".repeat(n)}/f`));
  const changes = [fc.record({ inode: number }), fc.record({ time: number }), fc.record({ path })];
  const changed = fc.tuple(fc.constantFrom(...real), fc.oneof(...changes));
  const entries = fc.array(
    fc.oneof(
      fc.constantFrom(...real),
      changed.map(([entry, change]) => ({ ...entry, ...change, isStale: true })),
    ),
  );
  const encode = (all) =>
    Buffer.from(`hawser-index 1 id 0${all.map(({ inode, time, path }) => `\0${inode} ${time} f\t${path}`).join("")}`);
  function staleIn(indexes: Buffer[]): string[] {
    const input = withSizes(indexes.map((index) => Buffer.concat([index, Buffer.of(0)])));
    const { status, stdout, stderr } = spawnSync(harness, { cwd, input, encoding: "utf8", maxBuffer: Infinity });
    const lists = stdout.split("END\0").slice(0, -1);
    expect(status, `${stderr}\nThe input: ${indexes[lists.length]?.toString("hex")}`).toBe(0);
    return lists;
  }
  const samples = fc.sample(entries, RUNS);
  const expected = samples.map((all) => all.map(({ isStale, path }) => (isStale ? `${path}\0` : "")).join(""));
  expect(staleIn(samples.map(encode))).toEqual(expected);
  expect(staleIn(fc.sample(damaged(entries.map(encode)), RUNS))).toHaveLength(RUNS.numRuns);
});
