// hawser beside the other ways to run a program.
import { execFileSync } from "node:child_process";
import cases from "../../src/process/leak-cases.json" with { type: "json" };
import { CAREFUL_RUNNERS } from "../careful-runners.js";
import { allContestants, contest, FLOOR } from "../contest.js";
import { inFreshOwnerWith, interleave, mapValues, median, workFile } from "../measure.js";
import { compare, table, verdict } from "../report.js";

const BACK_TO_BACK = { rounds: 20, turn: { calls: 50 } };
const WITH_GAPS = { rounds: 8, turn: { calls: 8, gapMs: 50 }, warmUp: { calls: 50 } };
/** The results of `latency`. The section `bun` uses them if it can, so that one run prints one set of times. */
let backToBack;

export default {
  async latency() {
    const contestants = [...allContestants(), FLOOR];
    backToBack = await contest(contestants, BACK_TO_BACK);
    report("`/bin/true`, back to back", backToBack, 0.8);
    report("`/bin/true`, 50 ms apart", await contest(contestants, WITH_GAPS), 0.8);
  },
  async bun() {
    const pair = () => allContestants().filter(({ runner }) => ["hawser", "Bun.spawn"].includes(runner));
    const results = backToBack ?? (await contest([...pair(), FLOOR], BACK_TO_BACK));
    const ours = results.filter(({ runner }) => runner === "hawser");
    for (const [name, target] of Object.entries({ "Bun.spawn": 1.2, [FLOOR.runner]: 1.35 })) {
      const base = results.find(({ runner }) => runner === name).ms;
      const rows = ours.map(({ runtime, ms }) => [runtime, ms.toFixed(2), times(ms / base)]);
      table(`hawser beside ${base.toFixed(2)} ms for \`${name}\``, ["hawser on", "ms", "Ratio"], rows);
      verdict(`The target is at most ${target}×`, Math.max(...ours.map(({ ms }) => ms)) <= target * base);
    }
  },
  // Only one owner exists at a time, so that this needs no more than 1 GiB.
  async ballast() {
    const contestants = allContestants();
    const plan = { rounds: 1, turn: { calls: 10 }, warmUp: { calls: 5 }, ballastMiB: 1024 };
    const sample = async (index) => (await contest([contestants[index]], plan))[0].ms;
    const samples = await interleave(Object.keys(contestants), 2, sample);
    const results = contestants.map((contestant, index) => ({ ...contestant, ms: median(samples[index]) }));
    report("From a process holding 1 GiB", results, 0.1);
  },
  async stall() {
    const results = await contest(allContestants(), { rounds: 11, turn: { atOnce: 64 } });
    report("Longest event-loop stall, 64 at once", results, 0.2);
  },
  async import() {
    const { program, runtime } = allContestants().at(-1);
    const sample = (name) => inFreshOwnerWith({ runtime: program }, "import", name);
    const samples = await interleave(["hawser", "execa", "tinyexec", "zx"], 21, sample);
    compare(`\`import\`, on ${runtime}`, mapValues(samples, median), "execa", 0.25);
  },
  async leaks() {
    const contestants = allContestants();
    const [bun, node] = [contestants[0].program, contestants.at(-1).program];
    const [onBun, onNode] = [
      [bun, "--no-orphans"],
      [node, "--no-deprecation"],
    ];
    const columns = {
      ...mapValues(CAREFUL_RUNNERS, (_, name) => leaksOf(name, name === "Bun.spawn" ? onBun : onNode)),
      "by hand, on Bun": leaksOf("by hand", onBun),
    };
    const [names, leaks] = [Object.keys(columns), Object.values(columns)];
    const cell = (row) => cases.endings.map((ending, index) => (row[index] ? ending[0].toUpperCase() : "·")).join(" ");
    const totals = leaks.map((rows) => rows.flat().filter(Boolean).length);
    const rows = cases.ways.map((way, index) => [`\`${way}\``, ...leaks.map((ofRunner) => cell(ofRunner[index]))]);
    rows.push([`Leaks in ${cases.ways.length * cases.endings.length} cases`, ...totals]);
    table("Left running after a Timeout, an Abort, or SIGKILL of the Owner", ["Script", ...names], rows);
    verdict("hawser leaks nothing", totals[0] === 0);
  },
};

const times = (ratio) => `${ratio.toFixed(ratio < 0.1 ? 3 : 2)}×`;

/** Prints every time, and then the comparison that is least favourable to hawser, which the README and its chart show. */
function report(title, results, target) {
  const distinct = (field) => [...new Set(results.map((result) => result[field]))];
  const msOf = (runner, runtime) =>
    results.find((result) => result.runner === runner && result.runtime === runtime)?.ms;
  const runners = distinct("runner");
  const ratioOn = (runtime) => msOf("hawser", runtime) / (msOf("spawn", runtime) ?? msOf("Bun.spawn", runtime));
  const rows = distinct("runtime").map((runtime) => [
    runtime,
    ...runners.map((runner) => msOf(runner, runtime)?.toFixed(2) ?? ""),
    runtime === FLOOR.runtime ? "" : times(ratioOn(runtime)),
  ]);
  const leastFavourable = runners.map((runner) => {
    const all = results.filter((result) => result.runner === runner).map(({ ms }) => ms);
    return runner === "hawser" ? Math.max(...all) : Math.min(...all);
  });
  const ratio = leastFavourable[0] / leastFavourable[runners.indexOf("spawn")];
  rows.push(["Least favourable", ...leastFavourable.map((ms) => ms.toFixed(2)), times(ratio)]);
  table(title, ["ms", ...runners, "hawser to spawn"], rows);
  const nodes = distinct("runtime").filter((runtime) => runtime.startsWith("Node"));
  verdict(`The target is at most ${target}× on each Node`, Math.max(...nodes.map(ratioOn)) <= target);
}

/** bash is the first process of the pid namespace, so it reaps the orphans, and its exit ends whatever leaked. */
function leaksOf(runner, runtime) {
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const namespace = [
    ...asRoot,
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "bash",
    "-c",
    '"$@"; exit $?',
    "bash",
  ];
  const args = [...namespace, process.execPath, workFile("leaks"), runner, ...runtime];
  return JSON.parse(execFileSync("unshare", args, { timeout: 120_000, killSignal: "SIGKILL" }));
}
