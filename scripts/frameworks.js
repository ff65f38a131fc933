// Installs the agent frameworks for test/adapters and examples/. They are not among the project's own
// dependencies, because they would make every `npm ci` and every install from git several times slower.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, relative } from "node:path";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const FOLDER = "test/frameworks";
const [lock, installed] = [`${FOLDER}/package-lock.json`, `${FOLDER}/node_modules/.installed-lock`];

if (!existsSync(installed) || !readFileSync(installed).equals(readFileSync(lock))) {
  // The optional packages are native programs, Claude Code among them, which no test runs.
  const flags = ["--omit=optional", "--ignore-scripts", "--prefer-offline"];
  execFileSync("npm", ["ci", "--prefix", FOLDER, ...flags], { stdio: "inherit" });
  copyFileSync(lock, installed);
}
for (const link of ["examples/node_modules", "test/adapters/node_modules"]) {
  rmSync(link, { force: true });
  symlinkSync(relative(dirname(link), `${FOLDER}/node_modules`), link);
}
