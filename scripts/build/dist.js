import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { embed, withEmbedded } from "./embed.js";
import { addPackageLicences } from "./licences.js";
import {
  builtInsByImport,
  inOwnFile,
  lazyPackagesApart,
  temporalBesidePackage,
  without,
  withWholeLibrary,
} from "./plugins.js";
import { ROOT, sourcesDigest } from "./sources.js";
import { IN_ADDONS, vendorSqlite } from "./vendor-sqlite.js";

// One build for all that a program can import, so that they share one launcher, one set of settings and one HawserError.
const LIBRARY_ENTRIES = [
  "index",
  "sql",
  "host",
  "agents",
  "pipelines",
  "tools",
  "pi",
  "openai-agents",
  "ai-sdk",
  "claude-agent-sdk",
];
/** See src/entries/bin.ts. */
const NOT_FOR_LOCAL_SQL = ["pg", "mysql2", "@uwdata/flechette", "csv-parse", "./config-schema.js", "./into.js"];
const CHECKOUTS_DIST = join(ROOT, "dist");

// Bundled, because Node takes about as long to find and link a module as to compile it. The packages that are plain
// JavaScript are bundled too, so that they work in a user's bundle, and in a service whose node_modules has gone.
const SHARED = {
  absWorkingDir: ROOT,
  // The output names its sources by path, which must be the same wherever node_modules really is.
  preserveSymlinks: true,
  bundle: true,
  metafile: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  alias: {
    // The PostgreSQL client asks for these only for uses that hawser has not.
    "pg-native": "./scripts/build/absent.cjs",
    "pg-cloudflare": "./scripts/build/absent.cjs",
    // Its main file is CommonJS, which would lose its named exports in a file of its own.
    "@uwdata/flechette": "./node_modules/@uwdata/flechette/src/index.js",
  },
};

/**
 * Writes a whole dist folder, and resolves to esbuild's metafiles. With `native`, the same sources give the same bytes.
 *
 * @param options.out The folder to write, which is the checkout's dist by default.
 * @param options.native A folder with PLATFORM-ARCH/hawser-keeper and hawser-sqlite.*. By default, `cc` builds this machine's.
 * @param options.entries The library's entries, as names in src/entries.
 * @param options.full Whether to build the CLI, the services and the other programs that need native addons.
 * @param options.plugins More esbuild plugins, for the library.
 */
export async function buildDist({
  out = CHECKOUTS_DIST,
  native,
  entries = LIBRARY_ENTRIES,
  full = true,
  plugins = [],
  strict,
} = {}) {
  if (out === CHECKOUTS_DIST) rmSync(out, { recursive: true, force: true });
  if (existsSync(out) && readdirSync(out).length > 0) throw new Error(`${out} is not empty. Name a new folder.`);
  const lib = join(out, "lib");
  for (const folder of [lib, join(out, "native")]) mkdirSync(folder, { recursive: true });
  if (native) copyNative(native, join(out, "native"), full);
  else compileNative(join(out, `native/${process.platform}-${process.arch}`), full, strict);

  const embedded = embed(out, await embeddedProgram());
  const buildId = sourcesDigest();
  writeFileSync(join(lib, `build-${buildId}`), `${buildId}\n`);
  if (out === CHECKOUTS_DIST) writeFileSync(join(out, ".embedded.json"), JSON.stringify({ buildId, embedded }));
  const modules = {
    ...SHARED,
    outdir: lib,
    plugins: [withEmbedded(embedded), builtInsByImport, temporalBesidePackage],
  };
  const packages = {};
  const chunked = { ...modules, plugins: [...modules.plugins, lazyPackagesApart(packages)] };
  const results = await Promise.all([
    buildWithLibrary(entries, { ...chunked, plugins: [...plugins, ...chunked.plugins] }),
    ...(full ? [buildWithLibrary(["cli"], chunked), build(inChunks(["program"], chunked))] : []),
    ...(full ? [...buildSingleFiles(modules, embedded), vendorSqlite(out)] : []),
  ]);
  results.push(await build({ ...modules, entryPoints: packages }));
  if (full) for (const bin of ["cli.js", "hawser.cjs"]) chmodSync(join(lib, bin), 0o755);
  node("node_modules/typescript/bin/tsc", "--outDir", join(out, "types"));
  const metafiles = results.map(({ metafile }) => metafile);
  addPackageLicences(out, metafiles, full ? IN_ADDONS : []);
  return metafiles;
}

function buildSingleFiles(modules, embedded) {
  const commonJs = { ...modules, format: "cjs", outExtension: { ".js": ".cjs" }, plugins: [withEmbedded(embedded)] };
  return [
    ...["services", "service"].map((name) => build({ ...modules, entryPoints: [`src/entries/${name}.ts`] })),
    // Temporal's own bundler takes this file, and must find its imports.
    build({ ...modules, entryPoints: ["src/entries/workflow.ts"], packages: "external", plugins: [] }),
    build({ ...commonJs, entryPoints: { hawser: "src/entries/bin.ts" }, external: ["./cli.js"] }),
    buildRunCommand(commonJs, "run", ["../checkpoints/library.js", "./checkpoint.js"]),
    buildRunCommand(commonJs, "run-checkpoint", []),
    buildRunCommand(commonJs, "run-detach", ["./acp-dialogue.js", "../checkpoints/library.js"], "detach-command"),
    buildRunCommand(commonJs, "run-sql", NOT_FOR_LOCAL_SQL, "sql-command"),
    build({
      ...commonJs,
      entryPoints: ["src/entries/sql-helper.ts"],
      minifyWhitespace: true,
      lineLimit: 200,
      supported: { "dynamic-import": false },
      define: { "import.meta.url": "undefined" },
    }),
    build({ ...commonJs, entryPoints: { "run-proxy": "proxy-chain" } }),
  ];
}

function inChunks(entries, options) {
  const entryPoints = entries.map((entry) => `src/entries/${entry}.ts`);
  // Without its indentation, the library loads a millisecond sooner.
  const compact = { minifyWhitespace: true, lineLimit: 200 };
  return { ...options, ...compact, entryPoints, splitting: true, chunkNames: `${entries[0]}-[name]-[hash]` };
}

async function buildWithLibrary(entries, options) {
  const trial = await build({ ...inChunks(entries, options), write: false, packages: "external" });
  const result = await build({
    ...inChunks(entries, options),
    plugins: [...options.plugins, withWholeLibrary(trial.metafile)],
  });
  for (const file of Object.keys(result.metafile.outputs)) rewriteAsAscii(resolve(ROOT, file));
  return result;
}

/** The roles that src/programs/command.ts starts without a package. */
async function embeddedProgram() {
  const { outputFiles } = await build({
    ...SHARED,
    entryPoints: ["src/entries/program.ts"],
    format: "cjs",
    minify: true,
    write: false,
    plugins: [withEmbedded(), without(/^\.\.\/(sql|agents|pipelines|cli|host)\//)],
  });
  // The runtime decodes it as Latin-1.
  return asAscii(outputFiles[0].text);
}

/** See src/cli/run/load-bundle.ts. */
async function buildRunCommand(commonJs, name, leftOut, entry = "run-command") {
  const result = await build({
    ...commonJs,
    entryPoints: { [name]: `src/entries/${entry}.ts` },
    // See src/entries/bin.ts for the guard. Only a job has a screen.
    external: ["../sql/server/postgres/guard.js", "@xterm/headless", ...leftOut],
    plugins: [...commonJs.plugins, inOwnFile("proxy-chain", "./run-proxy.cjs")],
    supported: { "dynamic-import": false },
    minifyWhitespace: true,
    lineLimit: 200,
    define: { "import.meta.url": "fileUrl" },
    // Loading Node's own `performance` would take two milliseconds.
    banner: {
      js: `(require, file) => { "use strict"; const module = {}, fileUrl = require("url").pathToFileURL(file);
        const performance = { now: () => process.uptime() * 1000 };`,
    },
    footer: {
      js: `/*! ms: ${readFileSync(join(ROOT, "node_modules/ms/license.md"), "utf8")} */ return module.exports; }`,
    },
  });
  rewriteAsAscii(join(commonJs.outdir, `${name}.cjs`));
  return result;
}

/** A single other character makes Node take a millisecond to decode the file. */
function rewriteAsAscii(file) {
  writeFileSync(file, asAscii(readFileSync(file, "utf8")));
}

/** esbuild leaves other characters in regular expressions. */
function asAscii(code) {
  return code.replace(/[^\0-\x7f]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function compileNative(folder, full, strict) {
  const flags = strict ? ["--strict"] : [];
  node("scripts/build-keeper.js", ...flags, "--out", join(folder, "hawser-keeper"));
  if (full) node("scripts/build-sqlite.js", ...flags, "--out", join(folder, "hawser-sqlite.so"));
}

function copyNative(from, to, full) {
  for (const path of readdirSync(from, { recursive: true })) {
    const [target, name = "", deeper] = path.split("/");
    if (deeper || !(name === "hawser-keeper" || (full && name.startsWith("hawser-sqlite.")))) continue;
    mkdirSync(join(to, target), { recursive: true });
    copyFileSync(join(from, path), join(to, path));
    chmodSync(join(to, path), 0o755);
  }
}

function node(...args) {
  execFileSync(process.execPath, args, { cwd: ROOT, stdio: ["ignore", 2, 2] });
}
