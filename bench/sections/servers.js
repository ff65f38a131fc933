// Calls through the MCP server and the host.
import { inFreshOwner } from "../measure.js";
import { compare, table, verdict } from "../report.js";

export default {
  async mcp() {
    compare("An MCP `shell` call, beside spawning bash", await inFreshOwner("mcp"), "spawn", 2);
    compare("The same with 50 ms between calls", await inFreshOwner("mcp", 10, 10, 50), "spawn", 1);
  },
  async host() {
    compare("`shell.run('echo hi')` through the host, beside a local shell", await inFreshOwner("host"), "local", 1.5);
    const { misrouted, peakMiB } = await inFreshOwner("host-crowd");
    verdict(`With 50 clients and 500 live jobs, ${misrouted} outputs were misrouted`, misrouted === 0);
    verdict(`The host's peak resident size was ${peakMiB.toFixed(0)} MiB; the target is under 300`, peakMiB < 300);
  },
  async tasks() {
    (await import("../tasks/section.js")).tasksSection({ table, verdict });
  },
};
