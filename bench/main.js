// npm run bench [-- SECTION…]. Prints Markdown, and exits 1 if a target is missed. Linux only.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, release, tmpdir } from "node:os";
import { join } from "node:path";
import agents from "./sections/agents.js";
import commands from "./sections/commands.js";
import confinement from "./sections/confinement.js";
import growth from "./sections/growth.js";
import peers from "./sections/peers.js";
import servers from "./sections/servers.js";
import shell from "./sections/shell.js";
import sql from "./sections/sql.js";
import wait from "./sections/wait.js";

const SECTIONS = { ...peers, ...commands, ...wait, ...shell, ...servers, ...confinement, ...sql, ...agents, ...growth };

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
const unknown = chosen.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) throw new Error(`Unknown section ${unknown}. There are: ${Object.keys(SECTIONS).join(", ")}.`);

process.env.HAWSER_HOME = mkdtempSync(join(tmpdir(), "hawser-bench-"));
console.log(`Node ${process.version}, Linux ${release()}, ${cpus().length} × ${cpus()[0].model}`);
try {
  for (const name of chosen) await SECTIONS[name]();
} finally {
  rmSync(process.env.HAWSER_HOME, { recursive: true, force: true });
}
