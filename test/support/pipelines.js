import { existsSync, readdirSync, readFileSync } from "node:fs";
import { git } from "./agents.js";
import { scratchFolder } from "./outside.js";

/** Counts, from outside, what really ran. */
export function newTally() {
  const folder = scratchFolder();
  const lines = (name) =>
    existsSync(`${folder}/${name}`) ? readFileSync(`${folder}/${name}`, "utf8").split("\n").slice(0, -1) : [];
  return {
    folder,
    /** Bash that counts a run of `name`, notes where it is, and sets `n` to the count. */
    mark: (name) => `pwd >>${folder}/${name}; n=$(wc -l <${folder}/${name})`,
    places: lines,
    counts: (...names) => names.map((name) => lines(name).length),
  };
}

export function newStore() {
  const store = scratchFolder();
  git(store, "init", "--bare");
  return store;
}

export function workspacesIn(home = process.env.HAWSER_HOME) {
  const inside = (folder) => (existsSync(folder) ? readdirSync(folder) : []);
  return inside(`${home}/owners`).flatMap((owner) => inside(`${home}/owners/${owner}`));
}

/** For each step, the codes of its attempts. */
export const codesOf = (steps) =>
  Object.fromEntries(steps.map(({ name, attempts }) => [name, attempts.map(({ error }) => error?.code ?? "ok")]));
