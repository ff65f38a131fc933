// What a round does follows from its seed and its number alone.
import { createHash } from "node:crypto";
import { PIECES } from "./scripts.js";

/** Each work's name, its weight, and the kind whose faults, causes and bounds apply to it. */
export const WORK = {
  command: [4, "command"],
  job: [2.5, "job"],
  shell: [3.5, "command"],
  terminal: [2, "job"],
  sandbox: [2.5, "command"],
  checkpoint: [2.5, "command"],
  hosted: [1.3, "hosted"],
  detached: [1.2, "hosted"],
  mcp: [2.2, "mcp"],
  local: [1.3, "local"],
  remote: [1.6, "remote"],
  attempt: [0.8, "attempt"],
  land: [1, "attempt"],
  pipeline: [0.6, "pipeline"],
  repair: [0.6, "pipeline"],
};
const WEIGHTS = Object.fromEntries(Object.entries(WORK).map(([name, [weight]]) => [name, weight]));
const TRAITS = ["session", "group", "cleared", "deaf"];
const HABITS = { rest: 5, leave: 3, stop: 2, respawn: 2, swarm: 0.5 };
const COMMAND_ENDINGS = { exit: 5, signal: 1, timeout: 3, idle: 1, abort: 2 };
const ENDINGS = {
  command: COMMAND_ENDINGS,
  job: { ...COMMAND_ENDINGS, stop: 3 },
  hosted: { ...COMMAND_ENDINGS, stop: 3 },
  shell: COMMAND_ENDINGS,
  terminal: { exit: 5, timeout: 1, abort: 1, stop: 1 },
  sandbox: COMMAND_ENDINGS,
  checkpoint: { exit: 5, timeout: 1, abort: 1 },
  detached: { exit: 5, signal: 1, timeout: 2 },
  mcp: { exit: 5, timeout: 1.5, abort: 2, stop: 1.5, leave: 1.5 },
  land: { exit: 6, fail: 1, collide: 1, abort: 1 },
  repair: { exit: 3, fail: 1.5, abort: 1 },
  local: { exit: 3, timeout: 1, abort: 1 },
  remote: { exit: 2, timeout: 1, abort: 3 },
  attempt: { exit: 3, timeout: 1, abort: 1 },
  pipeline: { exit: 3, fail: 1, abort: 1 },
};

const ANYWHERE = { "kill owner": 3, "stop owner": 1.5, "disk state": 2.5, "descriptors owner": 2.5, "observer own": 2 };
const GUARDIANS = {
  "kill launcher": 2,
  "kill keeper": 2,
  "stop launcher": 1,
  "stop keeper": 1,
  "stop launcher+keeper": 0.2,
  "kill launcher+keeper": 1.5,
  "kill owner+launcher": 0.7,
  "kill owner+keeper": 0.7,
  "kill owner+launcher+keeper": 2,
};
const HOST = { ...GUARDIANS, "kill host": 7, "stop host": 5, "kill host+launcher+keeper": 3 };
/** The waiter is whatever waits under a keeper between two calls of a shell, and the usher is that keeper. */
const WAITER = { "kill waiter": 3, "stop waiter": 3, "kill usher": 1.5, "stop usher": 1.5 };
const SERVER = { "kill server": 7, "stop server": 2, "kill server+launcher+keeper": 3, "descriptors server": 2 };
/** The faults that can reach each kind of work, as `ACTION VICTIM+VICTIM`. */
const FAULTS = {
  shell: { ...GUARDIANS, ...WAITER },
  sandbox: { ...GUARDIANS, "kill holder": 3 },
  checkpoint: { ...GUARDIANS, "kill owner": 9 },
  land: { ...GUARDIANS, "kill owner": 9 },
  hosted: HOST,
  detached: { ...HOST, "kill owner": 9 },
  mcp: { ...GUARDIANS, ...WAITER, ...SERVER, "kill owner": 6, "descriptors owner": 0, "observer own": 0 },
  local: { ...GUARDIANS, "kill helper": 9, "stop helper": 7 },
  remote: { "kill supervisor": 6, "stop supervisor": 5, "kill owner+supervisor": 4, "drop connection": 7 },
};

export function planRound(seed, round) {
  const draw = dice(`${seed}:${round}`);
  const names = draw.times(draw.pick({ 1: 14, 2: 5, 3: 1 }), () => draw.pick(WEIGHTS));
  const kinds = names.map((name) => WORK[name][1]);
  // Only commands and jobs come twice, so that a helper, a host or a session belongs to one known work.
  const works = names
    .filter((_, at) => kinds[at] === "command" || kinds[at] === "job" || kinds.indexOf(kinds[at]) === at)
    .map((name, id) => drawWork(draw, name, id));
  const faults = draw
    .times(draw.pick({ 0: 1, 1: 14, 2: 5 }), () => drawFault(draw, works[draw.between(0, works.length - 1)]))
    .filter(({ action }, at, all) => action === "kill" || all.findIndex((one) => one.action === action) === at)
    .filter(({ from }, at, all) => from !== "gap" || all.findIndex((one) => one.from === "gap") === at);
  // The work waits for this fault before one of its later calls.
  for (const { work } of faults.filter(({ from }) => from === "gap")) {
    works[work].pausesBefore = draw.between(2, works[work].calls.length);
  }
  const neighbour = draw.chance(faults.some(({ victims }) => victims.includes("owner")) ? 0.3 : 0.05);
  // A host keeps a detached job's result for 10 minutes.
  const waitsForIdle = draw.chance(0.02) && !names.includes("detached");
  const [runtime, user] = [draw.pick({ node: 2, bun: 1 }), draw.pick({ root: 1, nobody: 1 })];
  return { seed, round, runtime, user, works, faults, neighbour, waitsForIdle };
}

function drawWork(draw, name, id) {
  const [ending, kind] = [draw.pick(ENDINGS[name]), WORK[name][1]];
  const work = { id, name, kind, ending, lifeMs: draw.between(200, 800), graceMs: draw.between(0, 150) };
  if (kind === "local") return { ...work, engine: draw.pick({ sqlite: 4, duckdb: 1 }), rows: draw.between(1, 3000) };
  if (kind === "remote") return { ...work, rows: draw.between(1, 5000), frozenMs: draw.chance(0.5) ? 500 : 10_000 };
  work.tree = drawTree(draw, 2);
  if (name === "land") return { ...work, edit: draw.pick({ file: 1, commit: 1 }), files: draw.between(1, 40) };
  if (name === "repair") return { ...work, lifeMs: Math.round(work.lifeMs / 2), rounds: draw.pick({ 1: 2, 2: 1 }) };
  if (kind === "attempt") return { ...work, edit: draw.pick({ none: 1, file: 2, commit: 1 }) };
  if (kind === "pipeline") return { ...work, parallel: draw.chance(0.25) };
  if (name === "sandbox") work.isSandboxed = true;
  work.code = draw.between(0, 3);
  if (name === "terminal") return { ...work, typed: draw.times(draw.between(1, 4), () => drawWord(draw)) };
  if (name === "checkpoint") {
    const changes = { keep: 3, delete: 3, modify: 3, sameSize: 1, chmod: 1, add: 2, link: 0.5 };
    return { ...work, changes: ["delete", ...draw.times(draw.between(3, 120), () => draw.pick(changes))] };
  }
  if (name === "shell" || name === "mcp") {
    const call = () => ({ word: drawWord(draw), code: draw.between(0, 3), gapMs: draw.pick({ 0: 1, 12: 1, 60: 3 }) });
    work.calls = draw.times(draw.between(2, 5), call);
    work.state = draw.pick({ full: 2, exported: 1 });
    work.isSandboxed = work.lifeMs % 3 === 0;
  }
  if (name === "mcp") {
    const inBackground = ending === "stop" || ending === "leave" || (ending !== "abort" && draw.chance(0.5));
    return { ...work, inBackground, words: draw.times(PIECES, () => drawWord(draw)), adopts: draw.chance(0.4) };
  }
  return {
    ...work,
    lines: draw.between(8, draw.pick({ 100: 5, 20000: 5, 200000: 1.2, 1000000: 0.15 })),
    maxOutputBytes: draw.pick({ 1000: 1, 51200: 1 }),
    maxSpillBytes: draw.pick({ 100000: 1, 16000000: 3 }),
    observerMs: draw.pick({ 0: 3, 5: 1 }),
    asJob: kind === "job" || name === "detached" || ending === "stop" || (kind === "hosted" && draw.chance(0.4)),
    adopts: name === "hosted" && draw.chance(0.3),
  };
}

/** With the characters that bash would act on if text were taken for code. */
function drawWord(draw) {
  const letters = [..."abcdefghijklmnopqrstuvwxyz $'\"`\\*;é"];
  return `w${draw.times(draw.between(3, 12), () => letters[draw.between(0, letters.length - 1)]).join("")}w`;
}

function drawTree(draw, depth) {
  return draw.times(draw.between(depth === 2 ? 1 : 0, depth + 1), () => ({
    traits: TRAITS.filter(() => draw.chance(0.3)),
    habit: draw.pick(HABITS),
    children: depth > 0 && draw.chance(0.5) ? drawTree(draw, depth - 1) : [],
  }));
}

function drawFault(draw, work) {
  const name = draw.pick({ ...ANYWHERE, ...(FAULTS[work.name] ?? GUARDIANS) });
  const [action, victims] = name.split(" ");
  // Most count from when the work shows. The rest fall into its start-up, or as soon after as the victim exists.
  let from = draw.chance(action === "disk" || action === "descriptors" ? 0.5 : 0.75) ? "running" : "start";
  if (name in WAITER || (work.calls && draw.chance(0.25))) from = "gap";
  // This counts from the first file that an undo or a landing changes.
  const changesFiles = work.name === "checkpoint" || (work.name === "land" && work.ending === "exit");
  if (changesFiles && action !== "observer" && draw.chance(0.55)) from = "midway";
  const latestMs = {
    running: work.lifeMs + work.graceMs,
    start: draw.pick({ 0: 1, 40: 2, 300: 2 }),
    gap: 0,
    midway: draw.pick(work.name === "land" ? { 0: 1, 120: 3 } : { 0: 3, 15: 1 }),
  }[from];
  const canHang = !["local", "remote", "pipeline"].includes(work.kind) && work.name !== "land";
  return {
    name,
    action,
    victims: victims.split("+"),
    work: work.id,
    from,
    afterMs: Math.round(latestMs * draw.fraction() ** 2),
    /** Null is until the owner has ended. */
    forMs: name === "stop owner" || name === "stop server" || draw.chance(0.6) ? draw.between(50, 1200) : null,
    spare: draw.between(0, 6),
    how: draw.pick({ throw: 1, reject: 1, hang: canHang ? 1 : 0 }),
  };
}

function dice(seed) {
  let count = 0;
  const fraction = () => createHash("sha256").update(`${seed}:${count++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    fraction,
    chance: (share) => fraction() < share,
    between: (least, most) => least + Math.floor(fraction() * (most - least + 1)),
    times: (length, make) => Array.from({ length }, make),
    /** A key, by its weight. Digits come back as a number. */
    pick(weights) {
      let left = fraction() * Object.values(weights).reduce((sum, weight) => sum + weight);
      const [key] = Object.entries(weights).find(([, weight]) => {
        left -= weight;
        return left < 0;
      });
      return /^\d+$/.test(key) ? Number(key) : key;
    },
  };
}
