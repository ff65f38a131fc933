// How costs grow with the size of the work.
import { inOwnHome } from "../measure.js";
import { table, verdict } from "../report.js";

export default {
  async growth() {
    const { PARTS } = await import("../work/growth.js");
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
};
