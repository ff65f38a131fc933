// Plays the rounds that it is sent, one at a time, in a pid and a mount namespace and with a database server of its own.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { startPostgres } from "../test/support/postgres.js";
import { serverUser } from "../test/support/servers.js";
import { startNetwork } from "./network.js";
import { planRound } from "./plan.js";
import { processes } from "./proc.js";
import { playRound } from "./round.js";
import { makeRepository, mountMemory } from "./stage.js";

// A round ends by killing all that it can see.
if (process.ppid !== 1 || processes().size !== 2) throw new Error("A lane needs a new pid namespace: npm run torture");

const [seed, build, folder] = process.argv.slice(2);
mountMemory(folder, "mode=755");
process.env.TMPDIR = folder;
process.umask(0o022);
const postgres = await startPostgres();
const network = await startNetwork(postgres.port);
mkdirSync(`${folder}/shared`);
chmodSync(`${folder}/shared`, 0o1777);
const [bun, nobody] = [
  fileURLToPath(new URL("../tools/runtimes/node_modules/.bin/bun", import.meta.url)),
  serverUser(),
];
const needed = [process.execPath, `${build}/dist/lib/index.js`, fileURLToPath(import.meta.url)];
// Where one of these cannot be had, its rounds run on Node or as root, and the summary counts them so.
const lane = {
  bun: existsSync(bun) && bun,
  nobody: spawnSync("ls", needed, nobody).status === 0 && nobody,
  build,
  folder,
  postgres,
  network,
  repo: `${folder}/repo`,
  url: postgres.url.replace(`:${postgres.port}/`, `:${network.port}/`),
  postmaster: Number.parseInt(readFileSync(`${postgres.folder}/data/postmaster.pid`, "utf8"), 10),
};
makeRepository(lane.repo);

for await (const round of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await playRound(lane, planRound(seed, Number(round)))));
}
await postgres.stop();
process.exit(0);
