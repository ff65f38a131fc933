// npm run bench [-- SECTION…]. Prints Markdown, and exits 1 if a target is missed. Linux only.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, release, tmpdir } from "node:os";
import { join } from "node:path";
import { tool } from "../scripts/toolbox.js";
import { ENDINGS, leaksOf, WAYS } from "./leaks.js";
import { inFreshOwner, inFreshOwnerWith, interleave, mapValues, median } from "./measure.js";
import { RUNNERS } from "./runners.js";

const GIB = 2 ** 30;
const NAMES = Object.keys(RUNNERS);

const SECTIONS = {
  async latency() {
    compare("`/bin/true`, median latency", await inFreshOwner("latency", 0, 20, 50), "spawn", 0.8);
  },
  // Every module that an owner loads makes its fork slower, so this is the comparison that suits `spawn` best.
  async lean() {
    compare(
      "The same, with no other runner loaded",
      await inFreshOwner("latency", 0, 20, 50, "spawn,hawser"),
      "spawn",
      0.8,
    );
  },
  async bun() {
    compare("`/bin/true` on Bun", await inFreshOwnerWith({ runtime: tool("bun") }, "bun"), "Bun.spawn", 1.7);
  },
  // This keeper takes no direct connection, as in a sandbox that refuses sockets.
  async forwarded() {
    const keeper = join(process.env.HAWSER_HOME, "forwarding-keeper");
    const build = [`${import.meta.dirname}/../scripts/build-keeper.js`, "--strict", "--out", keeper];
    execFileSync(process.execPath, [...build, "--", "-DWITHOUT_ABSTRACT_SOCKETS"]);
    const envs = { direct: {}, forwarded: { HAWSER_KEEPER: keeper } };
    const measure = async (field, ...work) => {
      const sample = async (name) => (await inFreshOwnerWith({ env: envs[name] }, ...work))[field];
      return Object.values(await interleave(Object.keys(envs), 7, sample)).map((ms) => median(ms).toFixed(2));
    };
    const rows = [
      ["`/bin/true`", ...(await measure("hawser", "latency", 0, 10, 50, "hawser"))],
      ["1 GiB of zeros", ...(await measure("ms", "flood", "hawser", `head -c ${GIB} /dev/zero`))],
    ];
    table("Direct and forwarded connections, in ms", ["", ...Object.keys(envs)], rows);
  },
  async ballast() {
    compare("The same, from an owner holding 1 GiB", await inFreshOwner("latency", 1024, 5, 20), "spawn", 0.1);
  },
  async stall() {
    compare("64 at once, longest event-loop stall", await inFreshOwner("stall"), "spawn", 0.2);
  },
  // The other runners keep all output in memory, and fail or refuse at this size.
  async flood() {
    const producers = { zeros: `head -c ${GIB} /dev/zero`, text: `yes 'a line of some build log' | head -c ${GIB}` };
    for (const [kind, script] of Object.entries(producers)) {
      const samples = await interleave(["spawn", "hawser"], 7, (name) => inFreshOwner("flood", name, script));
      const times = mapValues(samples, (runs) => median(runs.map(({ ms }) => ms)));
      compare(`1 GiB of output (${kind})`, times, "spawn", 1.5);
      const grown = Math.max(...samples.hawser.map(({ grownMiB }) => grownMiB));
      verdict(`The owner grew by at most ${grown.toFixed(1)} MiB; the target is under 50`, grown < 50);
    }
  },
  async wait() {
    for (const [output, times] of Object.entries(await inFreshOwner("wait"))) {
      const { cat, ...others } = times;
      const rows = Object.entries(times).map(([name, ms]) => [name, ms.toFixed(0), `${(ms / cat).toFixed(1)}×`]);
      table(`The owner's CPU for a job with 100 MiB of ${output}`, ["", "ms", "to cat"], rows);
      verdict("The target is at most 6×", Math.max(...Object.values(others)) <= 6 * cat);
    }
  },
  async import() {
    const samples = await interleave(["hawser", "execa", "tinyexec", "zx"], 21, (name) => inFreshOwner("import", name));
    compare("`import`", mapValues(samples, median), "execa", 0.25);
  },
  async "start-up"() {
    compare("`hawser run true`, beside `node -e 0`", await inFreshOwner("start-up"), "node", 1.5);
  },
  async cache() {
    const { full, empty } = await inFreshOwner("first-command");
    table(
      "A bundle's first command",
      ["Cache", "ms"],
      [
        ["full", full.toFixed(2)],
        ["empty", empty.toFixed(2)],
      ],
    );
    verdict("An empty cache costs at most 20 ms more", empty - full <= 20);
  },
  async endurance() {
    const states = await inFreshOwner("endurance");
    const labels = ["1,000", "11,000", "21,000"];
    const rows = states.map((state, index) => [labels[index], ...Object.values(state)]);
    table("Commands in a row", ["After", "Descriptors", "Processes", "Live heap, KiB", "Compiled code, KiB"], rows);
    const [first, ...later] = states;
    const same = later.every((state) => state.descriptors === first.descriptors && state.processes === first.processes);
    // Even one pointer kept for each command would be 78 KiB after 10,000.
    verdict("No growth", same && later.every(({ dataKiB }) => dataKiB - first.dataKiB < 78));
  },
  async shell() {
    compare("`shell.run('echo hi')`, beside spawning bash", await inFreshOwner("shell"), "spawn", 1.2);
  },
  // NVM_SH is the path of nvm.sh, in a checkout of github.com/nvm-sh/nvm.
  async state() {
    if (!process.env.NVM_SH) return console.log("\nThe section `state` needs the path of nvm.sh in NVM_SH.");
    for (const [script, times] of Object.entries(await inFreshOwner("state", process.env.NVM_SH))) {
      const title = `\`${script}\` with the full state of nvm, beside an empty full state and the default`;
      compare(title, times, "empty", 1.5);
    }
  },
  async mcp() {
    compare("An MCP `shell` call, beside spawning bash", await inFreshOwner("mcp"), "spawn", 2);
  },
  // This needs bubblewrap, socat and ripgrep, for the peers.
  async sandbox() {
    compare("`/bin/true` in a sandboxed shell", await inFreshOwner("sandbox", "true"), "spawn", 1);
    compare("The same, in a project of 50,000 files", await inFreshOwner("sandbox", "true", 50_000), "spawn", 1);
    compare("The same, beside other sandboxes", await inFreshOwner("sandbox", "peers"), "spawn", 1);
    const inside = async (...work) => {
      const { outside, sandbox } = await inFreshOwner("sandbox", ...work);
      return { outside, hawser: sandbox };
    };
    compare("`git status` on 50,000 files, in a sandbox", await inside("status", 50_000), "outside", 1.15);
    compare("A build of 11 C files, in a sandbox", await inside("build"), "outside", 1.15);
  },
  async checkpoints() {
    for (const files of [5000, 50_000]) {
      const { unchanged, edited, firstMs, firstKib, idleKib, editKib, undoMs } = await inFreshOwner(
        "checkpoint",
        files,
      );
      const size = `${files.toLocaleString("en")} files`;
      compare(`What a checkpoint adds to a command that changes nothing, on ${size}`, unchanged, "git status", 2.5);
      verdict(`46 such commands stored ${idleKib} KiB; the target is none`, idleKib === 0);
      const rows = Object.keys(firstMs).map((name) => [
        name,
        ...[edited, firstMs, firstKib].map((of) => of[name].toFixed(0)),
      ]);
      table(`Other costs on ${size}`, ["", "Added to an edit, ms", "The first time, ms", "Stored then, KiB"], rows);
      console.log(
        `\nAn edit stored ${editKib.toFixed(0)} KiB. Undoing the removal of 1,000 files took ${undoMs.toFixed(0)} ms.`,
      );
    }
  },
  async limits() {
    const rows = Object.entries(await inFreshOwner("overshoot")).map(([name, figures]) => [
      name,
      median(figures).toFixed(0),
      Math.max(...figures).toFixed(0),
    ]);
    table("How far a tree gets past its limit", ["", "Median", "Most"], rows);
  },
  async idle() {
    const idle = await inFreshOwner("idle");
    table("200 idle jobs", ["CPU in 5 s, ms", "The owner, KiB a job", "Keepers, KiB a job"], [Object.values(idle)]);
    verdict("No measurable CPU, and under 1 MiB each", idle.cpuMs < 10 && idle.ownerKiB + idle.keeperKiB < 1024);
  },
  async leases() {
    const { killMs, orphansMs, selectMs, plainMs } = await inFreshOwner("leases");
    const times = [
      ["From SIGKILL to gone, median", killMs.median],
      ["The same, slowest", killMs.slowest],
      ["100 orphans gone, median", orphansMs.median],
      ["The same, slowest", orphansMs.slowest],
      ...Object.entries(selectMs).map(([name, ms]) => [`\`select 1\`, ${name}`, ms]),
      ...Object.entries(plainMs).map(([name, ms]) => [`\`/bin/true\`, ${name}`, ms]),
    ];
    table(
      "Leases, on PostgreSQL",
      ["", "ms"],
      times.map(([what, ms]) => [what, ms.toFixed(3)]),
    );
    verdict("A killed client's query is gone in under 250 ms", killMs.median < 250);
    verdict("100 orphans are gone within 2 s", orphansMs.slowest < 2000);
    verdict("A lease adds at most 1 ms", Math.max(selectMs["read-only"], selectMs.write) - selectMs.pg <= 1);
    const [alone, beside, look] = Object.values(plainMs);
    verdict(
      "A command with no lease pays under 5% beside one, and under 1% for the look",
      beside < 1.05 * alone && look < 0.01 * alone,
    );
  },
  async local() {
    for (const engine of ["duckdb", "sqlite"]) {
      const { one, aggregate, fetch, lateMs } = await inFreshOwner("local", engine);
      const rows = Object.entries({
        "`select 1`": one,
        "An aggregate over 10 million rows": aggregate,
        "Fetching 1 million rows": fetch,
      });
      const cells = rows.map(([work, { engine, hawser }]) => [
        work,
        engine.toFixed(3),
        hawser.toFixed(3),
        `${(hawser / engine).toFixed(2)}×`,
      ]);
      table(`Local SQL: ${engine}`, ["", "in process, ms", "hawser, ms", "ratio"], cells);
      verdict("`select 1` adds under 0.5 ms", one.hawser - one.engine < 0.5);
      verdict("The aggregate takes at most 1.1×", aggregate.hawser <= 1.1 * aggregate.engine);
      verdict("The fetch takes at most 2×", fetch.hawser <= 2 * fetch.engine);
      const late = `${lateMs.median.toFixed(1)} ms after its deadline, and at worst ${lateMs.slowest.toFixed(1)}`;
      verdict(`An interrupted query ends ${late}; the target is 100`, lateMs.slowest < 100);
    }
  },
  async schema() {
    for (const engine of ["duckdb", "sqlite", "postgres", "mariadb", "mysql"]) {
      const { times, largestBytes } = await inFreshOwner("schema", engine);
      const each = Object.entries(times).map(([way, ms]) => `${way} ${ms.toFixed(0)} ms`);
      const isFast = Math.max(...Object.values(times)) < 1000;
      verdict(`On 10,000 tables in ${engine}: ${each.join(", ")}; the target is 1000`, isFast);
      verdict(`The largest answer had ${largestBytes} bytes; the cap is 30720`, largestBytes <= 30_720);
    }
  },
  async materialize() {
    for (const engine of ["duckdb", "sqlite"]) {
      const times = await inFreshOwner("materialize", engine, "times", 1e6);
      compare(`Materializing 1 million rows from ${engine}`, times, "read", 2);
      const small = await inFreshOwner("materialize", engine, "memory", 1e6);
      const large = await inFreshOwner("materialize", engine, "memory", 1e7);
      const peaks = `${small.toFixed(0)} MiB, and ${large.toFixed(0)} MiB at ten times the rows`;
      verdict(`The owner's peak memory is ${peaks}; the target is within 10%`, large <= 1.1 * small);
    }
  },
  async export() {
    const times = await inFreshOwner("export", "times", 1e6);
    compare("Exporting 1 million rows from PostgreSQL to CSV, with the start-up", times, "psql", 2);
    for (const extension of ["csv", "parquet"]) {
      const small = await inFreshOwner("export", "memory", 1e6, extension);
      const large = await inFreshOwner("export", "memory", 1e7, extension);
      for (const who of ["owner", "helper"]) {
        const peaks = `${small[who].toFixed(0)} MiB, and ${large[who].toFixed(0)} MiB at ten times the rows`;
        const fact = `For .${extension}, the ${who}'s peak memory is ${peaks}; the target is within 25%`;
        verdict(fact, large[who] <= 1.25 * small[who]);
      }
    }
  },
  async script() {
    for (const engine of ["sqlite", "duckdb", "postgres", "mariadb", "mysql"]) {
      const times = await inFreshOwner("script", engine);
      compare(`A script of 15,000 inserts on ${engine}, with start-up`, times, "client", 10);
      verdict("The same holds for stdin and the library", Math.max(times.stdin, times.library) <= 10 * times.client);
    }
  },
  async host() {
    compare("`shell.run('echo hi')` through the host, beside a local shell", await inFreshOwner("host"), "local", 1.5);
    const { misrouted, peakMiB } = await inFreshOwner("host-crowd");
    verdict(`With 50 clients and 500 live jobs, ${misrouted} outputs were misrouted`, misrouted === 0);
    verdict(`The host's peak resident size was ${peakMiB.toFixed(0)} MiB; the target is under 300`, peakMiB < 300);
  },
  async attempt() {
    const { library, cli } = await inFreshOwner("attempt");
    compare("An attempt in a repository of 5,000 files", library, "git", 2);
    compare("The same as `hawser agent`, with Node's start", cli, "git", 2);
  },
  async detach() {
    for (const [host, ms] of Object.entries(await inFreshOwner("detach")))
      verdict(`With a ${host} host, \`agent --detach\` returns in ${ms.toFixed(0)} ms; the target is 300`, ms < 300);
  },
  async fleet() {
    compare("16 attempts at once, in a repository of 5,000 files", await inOwnHome("fleet", "start"), "git", 1.5);
    const { hawser } = await inOwnHome("fleet", "compare");
    verdict(
      `\`agent compare\` on 20 kept attempts took at most ${hawser.toFixed(0)} ms; the target is 2000`,
      hawser < 2000,
    );
  },
  async pipeline() {
    const { perStep, lengths } = await inFreshOwner("pipeline");
    const [first, later] = [perStep.first - perStep.bare, perStep.later - perStep.bare];
    const added = `${later.toFixed(0)} ms in a run of 50 steps, and ${first.toFixed(0)} ms in one of 3`;
    verdict(
      `On 5,000 files, a step that changes nothing adds ${added}; the target is 100`,
      Math.max(first, later) < 100,
    );
    compare(
      "1,000 steps, beside ten times 100",
      { hundreds: 10 * lengths[100], hawser: lengths[1000] },
      "hundreds",
      1.1,
    );
  },
  async tasks() {
    (await import("./tasks/section.js")).tasksSection({ table, verdict });
  },
  async growth() {
    const { PARTS } = await import("./work/growth.js");
    const rows = [];
    for (const [part, [usual]] of Object.entries(PARTS)) {
      const [small, large] = [await inOwnHome("growth", part, 1), await inOwnHome("growth", part, 10)];
      rows.push([part, usual.toLocaleString("en"), small.toFixed(0), large.toFixed(0), (large / small).toFixed(1)]);
    }
    table("Ten times the size", ["", "Usual size", "ms", "ms at ten times", "Ratio"], rows);
    // Each is one run, and larger work fits fewer caches.
    verdict(
      "Nothing takes more than 15 times as long",
      rows.every((row) => row.at(-1) <= 15),
    );
  },
  async leaks() {
    const leaks = {};
    for (const name of NAMES) leaks[name] = await leaksOf(name);
    const cell = (row) => ENDINGS.map((ending, index) => (row[index] ? ending[0].toUpperCase() : "·")).join(" ");
    const total = (name) => leaks[name].flat().filter(Boolean).length;
    const rows = WAYS.map((way, index) => [`\`${way}\``, ...NAMES.map((name) => cell(leaks[name][index]))]);
    rows.push([`Leaks in ${WAYS.length * ENDINGS.length} cases`, ...NAMES.map(total)]);
    table("Left running after a Timeout, an Abort, or SIGKILL of the Owner", ["Script", ...NAMES], rows);
    verdict("hawser leaks nothing", total("hawser") === 0);
  },
};

async function inOwnHome(...args) {
  const shared = process.env.HAWSER_HOME;
  process.env.HAWSER_HOME = mkdtempSync(join(shared, "home-"));
  return inFreshOwner(...args).finally(() => Object.assign(process.env, { HAWSER_HOME: shared }));
}

function table(title, header, rows) {
  const lines = [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}

function compare(title, times, base, target) {
  const ratio = (name) => times[name] / times[base];
  const rows = Object.keys(times).map((name) => [name, times[name].toFixed(2), `${ratio(name).toFixed(3)}×`]);
  table(title, ["", "ms", `to ${base}`], rows);
  verdict(`The target is at most ${target}×`, ratio("hawser") <= target);
}

function verdict(claim, met) {
  console.log(`\n${claim}: ${met ? "met" : "MISSED"}.`);
  if (!met) process.exitCode = 1;
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
const unknown = chosen.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) throw new Error(`Unknown section ${unknown}. There are: ${Object.keys(SECTIONS).join(", ")}.`);

process.env.HAWSER_HOME = mkdtempSync(join(tmpdir(), "hawser-bench-"));
console.log(`Node ${process.version}, Linux ${release()}, ${cpus().length} × ${cpus()[0].model}`);
try {
  for (const name of chosen) await SECTIONS[name]();
} finally {
  rmSync(process.env.HAWSER_HOME, { recursive: true, force: true });
}
