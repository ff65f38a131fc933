// What it costs to watch the output of a job.
import { inFreshOwner } from "../measure.js";
import { table, verdict } from "../report.js";

export default {
  async wait() {
    for (const [output, times] of Object.entries(await inFreshOwner("wait"))) {
      const { cat, ...others } = times;
      const rows = Object.entries(times).map(([name, ms]) => [name, ms.toFixed(0), `${(ms / cat).toFixed(1)}×`]);
      table(`The owner's CPU for a job with 100 MiB of ${output}`, ["", "ms", "to cat"], rows);
      verdict("The target is at most 6×", Math.max(...Object.values(others)) <= 6 * cat);
    }
  },
};
