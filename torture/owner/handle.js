// The lane's end of an owner.
import { fork } from "node:child_process";
import { now } from "../clock.js";

/** Resolves when it has loaded hawser. `onReport` sees each work's end while its files are still there. */
export async function startOwner({ lane, stage }, works, onReport = () => undefined) {
  const { root, disk, repo, precious } = stage;
  const child = fork(new URL("main.js", import.meta.url), { cwd: root, env: stage.env, stdio: [0, 1, "pipe", "ipc"] });
  const messages = [];
  const owner = {
    pid: child.pid,
    ended: undefined,
    stderr: "",
    reports: new Map(),
    heard: (type, work) => messages.filter((message) => message.type === type && message.id === work.id),
    tell: (message) => child.send(message, () => undefined),
    exited: new Promise((resolve) =>
      child.on("close", (code, signal) => {
        owner.ended = { code, signal, at: now() };
        resolve();
      }),
    ),
  };
  child.stderr.on("data", (text) => (owner.stderr += text));
  child.on("message", (message) => {
    messages.push(message);
    if (message.type !== "settled") return;
    owner.reports.set(message.id, message);
    onReport(message);
    owner.tell({ seen: message.id });
  });
  const places = { build: lane.build, url: lane.url, disk, repo, precious };
  owner.tell({ works: works.map((work) => ({ ...work, ...places, folder: stage.folderOf(work) })) });
  await Promise.race([owner.exited, new Promise((resolve) => child.once("message", resolve))]);
  return owner;
}
