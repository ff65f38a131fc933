// The other runtimes, package managers and the cross-compiler that the tests use. Each is installed on first use, in a
// folder that git ignores. `node scripts/toolbox.js [NAME...]` installs the named tools, or all, and prints their paths.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { installTools } from "./install-tools.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

export const ZIG_VERSION = "0.15.2";

const TOOLS = {
  bun: () => fromNpm("bun"),
  deno: () => fromNpm("deno"),
  pnpm: () => fromNpm("pnpm"),
  yarn: () => fromNpm("yarn"),
  berry,
  node20: () => node(20),
  node22: () => node(22),
  node24: () => node(24),
  zig: () => fromConda("zig", `zig=${ZIG_VERSION}`, "zig"),
};

/** Returns the path of a tool's program. Two processes must not install at once, so call this before tests fan out. */
export const tool = (name) => TOOLS[name]();

/** Only the benchmark uses this Node, so it is not among the tools that CI installs. */
export const newestNode = () => node(26);

function fromNpm(program) {
  installTools(`${ROOT}tools/runtimes`, { native: true });
  return `${ROOT}tools/runtimes/node_modules/.bin/${program}`;
}

/** Yarn 4 has a folder of its own, because its program has the same name as that of Yarn 1. */
function berry() {
  installTools(`${ROOT}tools/berry`);
  return `${ROOT}tools/berry/node_modules/.bin/yarn`;
}

function node(major) {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  return fromConda(`node${major}`, `nodejs=${major}`, "node");
}

function fromConda(name, spec, program) {
  const prefix = `${ROOT}node_modules/.cache/conda/${name}`;
  const path = `${prefix}/bin/${program}`;
  const args = ["create", "-qy", "-p", prefix, "-c", "conda-forge", spec];
  if (!existsSync(path)) execFileSync("micromamba", args, { stdio: ["ignore", 2, 2] });
  return path;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const names = process.argv.slice(2);
  for (const name of names.length > 0 ? names : Object.keys(TOOLS)) console.log(tool(name));
}
