// The commands of a shell.
import { tool } from "../../scripts/toolbox.js";
import { inFreshOwner, inFreshOwnerWith } from "../measure.js";
import { compare } from "../report.js";

export default {
  async shell() {
    compare("`shell.run('echo hi')`, beside spawning bash", await inFreshOwner("shell"), "spawn", 1.2);
  },
  async gaps() {
    const label = "`shell.run('echo hi')` with 50 ms between calls";
    compare(`${label}, beside spawning bash`, await inFreshOwner("shell", 50), "spawn", 0.5);
    compare(`${label}, on Bun`, await inFreshOwnerWith({ runtime: tool("bun") }, "shell", 50), "Bun.spawn", 1);
    // After this script, bash must also report the shell's state.
    compare("The same for `cd .; echo hi`, on Node", await inFreshOwner("shell", 50, "cd .; echo hi"), "spawn", 1);
    const sandboxed = await inFreshOwner("shell", 50, "echo hi", "workspace");
    compare(`${label}, in a sandbox, beside spawning bash with none`, sandboxed, "spawn", 1);
  },
  // NVM_SH is the path of nvm.sh, in a checkout of github.com/nvm-sh/nvm.
  async state() {
    if (!process.env.NVM_SH) return console.log("\nThe section `state` needs the path of nvm.sh in NVM_SH.");
    for (const [script, times] of Object.entries(await inFreshOwner("state", process.env.NVM_SH))) {
      const title = `\`${script}\` with the full state of nvm, beside an empty full state and the default`;
      compare(title, times, "empty", 1.5);
    }
  },
};
