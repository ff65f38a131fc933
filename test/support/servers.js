// What the throw-away database servers have in common.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * A program's path, from PATH, the sbin folders or `ROOT/VERSION/bin`. Without it the tests that need it are
 * skipped, except under CI.
 */
export function findProgram(name, packageName, roots = [], installer = "apt-get install") {
  const versions = roots
    .filter(existsSync)
    .flatMap((root) => readdirSync(root).map((version) => `${root}/${version}/bin`));
  const folders = [...process.env.PATH.split(":"), "/usr/sbin", ...versions.reverse()];
  const found = folders.map((folder) => join(folder, name)).find(existsSync);
  const advice = `There is no ${name}. To run the tests that need it: ${installer} ${packageName}`;
  if (!found && process.env.CI === "true") throw new Error(advice);
  if (!found) process.stderr.write(`${advice}\n`);
  return found;
}

/** Servers refuse to run as root. */
export function serverUser() {
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
}

export function serverFolder() {
  const folder = mkdtempSync(join(tmpdir(), "hawser-server-"));
  const { uid, gid } = serverUser();
  if (uid !== undefined) chownSync(folder, uid, gid);
  return folder;
}

export async function stopServer(child, signal, folder) {
  if (child.kill(signal)) await once(child, "exit");
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Tries until `attempt` resolves to something truthy, for at most 15 s. */
export async function until(attempt) {
  for (const end = performance.now() + 15_000; ; await sleep(20)) {
    const [{ value, reason = new Error("the wait ran out") }] = await Promise.allSettled([attempt()]);
    if (value) return value;
    if (performance.now() > end) throw reason;
  }
}
