// The lane's end of an owner.
import { fork } from "node:child_process";
import { EventEmitter } from "node:events";
import { now } from "../clock.js";

/** Resolves when it has loaded hawser. A work that shows something waits for `onShow`, so its files are still there. */
export async function startOwner({ lane, stage }, works, onShow = () => undefined) {
  const { root, disk, precious, env, user, runtime } = stage;
  const options = { ...user, execPath: runtime, cwd: root, env, stdio: ["ignore", 1, "pipe", "ipc"] };
  const child = fork(new URL("main.js", import.meta.url), options);
  const messages = [];
  const owner = {
    pid: child.pid,
    ended: undefined,
    stderr: "",
    reports: new Map(),
    /** Emits each message as `TYPE ID`. */
    news: new EventEmitter(),
    /** The checks of what was shown. */
    checks: [],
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
    if (message.type === "settled") owner.reports.set(message.id, message);
    owner.news.emit(`${message.type} ${message.id}`);
    if (message.waits) owner.checks.push(Promise.resolve(onShow(message)).then(() => owner.tell({ seen: message.id })));
  });
  const places = { build: lane.build, url: lane.url, port: lane.network.port, root, disk, precious };
  const placed = works.map((work) => ({ ...work, ...places, repo: stage.repoOf(work), folder: stage.folderOf(work) }));
  owner.tell({ works: placed });
  await Promise.race([owner.exited, new Promise((resolve) => owner.news.once("ready owner", resolve))]);
  return owner;
}
