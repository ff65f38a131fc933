// Compiles native/sqlite/ into SQLite's extension. Also part of the install script, so it needs nothing but Node.
//   --if-missing  leave an existing extension alone
//   --strict      warnings are errors, and so is a failure; otherwise SQLite runs without it
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const strict = process.argv.includes("--strict");
const out = join(root, `dist/native/${process.platform}-${process.arch}/hawser-sqlite.so`);

if (process.platform !== "win32" && !(process.argv.includes("--if-missing") && existsSync(out))) {
  try {
    build();
  } catch (error) {
    console.error(
      `hawser: SQLite's extension was not built, so a query that must stop may be killed.\n${error.message}`,
    );
    process.exitCode = strict ? 1 : 0;
  }
}

function build() {
  const sqlite = dirname(createRequire(import.meta.url).resolve("@photostructure/sqlite/package.json"));
  const [compiler, ...compilerFlags] = (process.env.CC || "cc").trim().split(/\s+/);
  const warnings = strict ? ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"] : [];
  const flags = ["-std=gnu11", "-O2", "-fPIC", "-shared", "-isystem", join(sqlite, "src/upstream"), ...warnings];
  // Written beside its place and renamed, because a helper may have the old file mapped.
  const fresh = `${out}.${process.pid}`;
  mkdirSync(dirname(out), { recursive: true });
  const source = join(root, "native/sqlite/interrupt.c");
  const compiled = spawnSync(compiler, [...compilerFlags, ...flags, source, "-o", fresh], { encoding: "utf8" });
  if (compiled.status === 0) return renameSync(fresh, out);
  rmSync(fresh, { force: true });
  throw new Error(compiled.error ? `No C compiler: ${compiled.error.message}` : compiled.stderr);
}
