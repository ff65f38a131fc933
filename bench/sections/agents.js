// Attempts, fleets and pipelines.
import { inFreshOwner, inOwnHome } from "../measure.js";
import { compare, verdict } from "../report.js";

export default {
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
};
