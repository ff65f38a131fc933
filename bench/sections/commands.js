// What one command costs its owner.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { contest } from "../contest.js";
import { inFreshOwner, inFreshOwnerWith, interleave, mapValues, median } from "../measure.js";
import { compare, table, verdict } from "../report.js";

const GIB = 2 ** 30;

export default {
  // This keeper takes no direct connection, as in a sandbox that refuses sockets.
  async forwarded() {
    const keeper = join(process.env.HAWSER_HOME, "forwarding-keeper");
    const build = [`${import.meta.dirname}/../../scripts/build-keeper.js`, "--strict", "--out", keeper];
    execFileSync(process.execPath, [...build, "--", "-DWITHOUT_ABSTRACT_SOCKETS"]);
    const envs = { direct: {}, forwarded: { HAWSER_KEEPER: keeper } };
    const measure = async (field, ...work) => {
      const sample = async (name) => (await inFreshOwnerWith({ env: envs[name] }, ...work))[field];
      return Object.values(await interleave(Object.keys(envs), 7, sample)).map((ms) => median(ms).toFixed(2));
    };
    const owners = Object.values(envs).map((env) => ({ runner: "hawser", env }));
    const latencies = await contest(owners, { rounds: 40, turn: { calls: 50 } });
    const rows = [
      ["`/bin/true`", ...latencies.map(({ ms }) => ms.toFixed(2))],
      ["1 GiB of zeros", ...(await measure("ms", "flood", "hawser", `head -c ${GIB} /dev/zero`))],
    ];
    table("Direct and forwarded connections, in ms", ["", ...Object.keys(envs)], rows);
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
  async idle() {
    const idle = await inFreshOwner("idle");
    table("200 idle jobs", ["CPU in 5 s, ms", "The owner, KiB a job", "Keepers, KiB a job"], [Object.values(idle)]);
    verdict("No measurable CPU, and under 1 MiB each", idle.cpuMs < 10 && idle.ownerKiB + idle.keeperKiB < 1024);
  },
};
