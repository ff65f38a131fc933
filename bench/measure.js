import { execFile } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const CLI = fileURLToPath(new URL("../dist/lib/hawser.cjs", import.meta.url));

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Gives each name a turn in every round, starting one further on each time. Resolves to each one's samples. */
export async function interleave(names, rounds, sample) {
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length];
      samples[name].push(await sample(name));
    }
  }
  return samples;
}

export function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));
}

export function workFile(name) {
  return fileURLToPath(new URL(`work/${name}.js`, import.meta.url));
}

/** Runs a file of work/ in a process of its own, and resolves to the JSON that it prints. */
export function inFreshOwner(name, ...args) {
  return inFreshOwnerWith({}, name, ...args);
}

/** The same, on another runtime or with more variables. */
export async function inFreshOwnerWith({ runtime = process.execPath, env }, name, ...args) {
  const options = { env: { ...process.env, ...env } };
  const { stdout } = await promisify(execFile)(runtime, [workFile(name), ...args.map(String)], options);
  return JSON.parse(stdout);
}

/** Like `inFreshOwner`, with an empty state folder. */
export function inOwnHome(...args) {
  return inFreshOwnerWith({ env: { HAWSER_HOME: mkdtempSync(join(process.env.HAWSER_HOME, "home-")) } }, ...args);
}
