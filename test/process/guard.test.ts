import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { psTable } from "../../src/platform/posix/table.js";
import { signalProcesses } from "../../src/process/guard.js";
import { Sweep } from "../../src/process/sweep.js";
import { processTable, withLabels } from "../../src/process/table.js";
import { isAlive, newMarker } from "../support/outside.js";
import { ROOT } from "../support/programs.js";

describe.each([
  ["/proc", processTable],
  ["ps", withLabels(psTable)],
])("reading processes from %s", (_, table) => {
  async function start(script, options) {
    const child = spawn("bash", ["-c", script], { stdio: "ignore", ...options });
    onTestFinished(() => void child.kill("SIGKILL"));
    const [identity] = await table.read([child.pid]);
    return { child, identity };
  }

  test("a process is signalled only under its own start time", async () => {
    const { child, identity } = await start("exec sleep 30", { detached: true });
    expect(await signalProcesses([{ ...identity, started: identity.started - 1 }], ["SIGKILL"], table)).toEqual([]);
    const exit = once(child, "exit");
    expect(await signalProcesses([identity], ["SIGTERM"], table)).toEqual([child.pid]);
    expect(await exit).toEqual([null, "SIGTERM"]);
  });

  test("nothing is sent to a number that is no single pid, or to our own group", async () => {
    const { identity } = await start("exec sleep 30", { detached: true });
    const sibling = await start("exec sleep 30");
    const kill = vi.spyOn(process, "kill").mockReturnValue(true);
    const odd = [0, -1, -identity.pid, identity.pid + 0.5, 2 ** 32 + identity.pid, Number.NaN, `${identity.pid}`];
    const targets = [
      ...odd.map((pid) => ({ ...identity, pid })),
      ...(await table.read([1, process.pid])),
      sibling.identity,
    ];
    await signalProcesses(targets, ["SIGCONT"], table);
    expect(kill).not.toHaveBeenCalled();
  });

  test("a sweep stops the group, descendants and marked orphans, and no process with a similar marker", async () => {
    const markers = [newMarker(), newMarker(), newMarker()];
    const [inGroup, descendant, orphan] = markers.map(({ sleep }) => sleep);
    const env = (marker) => ({ detached: true, env: { PATH: process.env.PATH, HAWSER_TREE: marker } });
    const script = `trap '' TERM; (env -i ${inGroup} &); (setsid ${orphan} &); env -i setsid ${descendant} & wait`;
    const { identity } = await start(script, env(`outer:${process.pid}.1`));
    const bystander = await start("exec sleep 30", env(`${process.pid}.10`));
    for (const marker of markers) await marker.running();
    expect(await new Sweep({ marker: `${process.pid}.1`, root: identity }, table).stop(50)).toEqual({
      survivors: [],
      warnings: [],
    });
    expect([markers.flatMap(({ pids }) => pids()), isAlive(bystander.child.pid)]).toEqual([[], true]);
  });

  test("a sweep leaves alone a group whose leader's pid has been reused", async () => {
    const { identity } = await start("exec sleep 30", { detached: true });
    const sweep = new Sweep({ marker: "none", root: { pid: identity.pid, started: identity.started - 5 } }, table);
    expect(await sweep.members()).toEqual([]);
  });
});

test("a table that cannot be read is reported, not taken for an empty tree", async () => {
  const broken = { ...processTable, read: () => Promise.reject(new Error("EMFILE")) };
  expect((await new Sweep({ marker: "none" }, broken).stop(0)).warnings).toMatchObject([
    { code: "CLEANUP_UNCONFIRMED" },
  ]);
});

test("a sweep stops an orphan that was born after the pids were listed, and whose parents had gone when they were read", async () => {
  const marker = newMarker();
  const child = spawn("bash", ["-c", `(env -i nohup ${marker.sleep} &)`], { detached: true, stdio: "ignore" });
  await once(child, "exit");
  await marker.running();
  const [orphan] = marker.pids();
  onTestFinished(() => marker.pids().forEach((pid) => void process.kill(pid, "SIGKILL")));
  let listings = 0;
  const read = async (pids) => {
    const isFirst = pids === undefined && listings++ === 0;
    return (await processTable.read(pids)).filter(({ pid }) => !(isFirst && pid === orphan));
  };
  await new Sweep({ marker: "none", root: { pid: child.pid } }, { ...processTable, read }).stop(0);
  expect(marker.pids()).toEqual([]);
});

test("a sweep outlasts a lack of descriptors", async () => {
  const marker = newMarker();
  const child = spawn("bash", ["-c", `exec ${marker.sleep}`], { detached: true, stdio: "ignore" });
  onTestFinished(() => child.kill("SIGKILL"));
  await marker.running();
  const known = await processTable.read([child.pid]);
  let refusals = 3;
  const lack = Object.assign(new Error("too many open files"), { code: "EMFILE" });
  const starved = {
    ...processTable,
    read: (pids) => (refusals-- > 0 ? Promise.reject(lack) : processTable.read(pids)),
  };
  expect((await new Sweep({ marker: "none", known }, starved).stop(0)).warnings).toEqual([]);
  expect(marker.pids()).toEqual([]);
});

test("every signal goes through a guard", () => {
  const files = ["src", "native"].flatMap((folder) =>
    readdirSync(ROOT + folder, { recursive: true }).map((name) => `${folder}/${name}`),
  );
  const sending = files.filter(
    (file) =>
      /\.[tc]s?$/.test(file) &&
      /\.kill\(|\bkill(pg)?\((?!signal:)|pidfd_send_signal/.test(readFileSync(ROOT + file, "utf8")),
  );
  // The keeper has one such file for a system with pidfds, and one for the others.
  expect(sending.sort()).toEqual(["native/system/linux-process.c", "native/tracking/common.c", "src/process/guard.ts"]);
});
