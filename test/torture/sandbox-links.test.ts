import { lstatSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { hawser } from "../support/jobs.js";
import { descendantsOf, isAlive, newMarker, scratchFolder, signal } from "../support/outside.js";
import { js, startOwner } from "../support/owner.js";

test.runIf(process.platform === "linux")(
  "reconcile removes the link of a sandbox whose guardians died too",
  async () => {
    const [cwd, marker] = [scratchFolder(), newMarker()];
    const script = `printf %s $TMPDIR >name; exec ${marker.sleep}`;
    const owner = startOwner(`await run(${js(script)}, { cwd: ${js(cwd)}, sandbox: "workspace" })`);
    await marker.running();
    const pids = [owner.pid, ...descendantsOf(owner.pid).map(({ pid }) => pid)];
    for (const pid of pids) signal(pid, "SIGSTOP");
    for (const pid of pids) signal(pid, "SIGKILL");
    await expect.poll(() => pids.filter(isAlive)).toEqual([]);
    const isThere = () => lstatSync(readFileSync(`${cwd}/name`, "utf8"), { throwIfNoEntry: false })?.isSymbolicLink();
    expect(isThere()).toBe(true);
    await hawser(["reconcile"]);
    expect(isThere()).toBeUndefined();
  },
);
