// The sandbox, checkpoints and limits.
import { inFreshOwner, median } from "../measure.js";
import { compare, table, verdict } from "../report.js";

export default {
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
};
