// hawser beside the other ways to run a program.
import { tool } from "../../scripts/toolbox.js";
import { ENDINGS, leaksOf, WAYS } from "../leaks.js";
import { inFreshOwner, inFreshOwnerWith, interleave, mapValues, median } from "../measure.js";
import { compare, table, verdict } from "../report.js";
import { RUNNERS } from "../runners.js";

const NAMES = Object.keys(RUNNERS);

export default {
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
  async ballast() {
    compare("The same, from an owner holding 1 GiB", await inFreshOwner("latency", 1024, 5, 20), "spawn", 0.1);
  },
  async stall() {
    compare("64 at once, longest event-loop stall", await inFreshOwner("stall"), "spawn", 0.2);
  },
  async import() {
    const samples = await interleave(["hawser", "execa", "tinyexec", "zx"], 21, (name) => inFreshOwner("import", name));
    compare("`import`", mapValues(samples, median), "execa", 0.25);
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
