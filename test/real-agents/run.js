// `npm run test:real-agents [-- VITEST_ARGS]`: installs the pinned CLIs, then runs the checks where they can reach no
// network and inherit no variable. Needs Linux with glibc, `unshare`, `ip`, and either root or user namespaces.
import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
const [lock, installed] = ["package-lock.json", "node_modules/.installed-lock"];

if (!existsSync(installed) || !readFileSync(installed).equals(readFileSync(lock))) {
  // With no install scripts, none of the CLIs' code runs outside the namespaces.
  execFileSync("npm", ["ci", "--prefix", ".", "--ignore-scripts", "--prefer-offline"], { stdio: "inherit" });
  copyFileSync(lock, installed);
}

const scratch = mkdtempSync(`${tmpdir()}/hawser-real-agents-`);
for (const folder of ["bin", "home", "tmp"]) mkdirSync(`${scratch}/${folder}`);
// Node's own folder stays off the PATH, because that is where an installed CLI would be.
symlinkSync(process.execPath, `${scratch}/bin/node`);

const { status, error } = spawnSync(
  "unshare",
  [
    ...(process.getuid() === 0 ? [] : ["--map-root-user"]),
    ...["--net", "--pid", "--fork", "--mount-proc", "--kill-child"],
    ...["env", "-i", `PATH=${scratch}/bin:/usr/bin:/bin:/usr/sbin:/sbin`],
    ...[`HOME=${scratch}/home`, `TMPDIR=${scratch}/tmp`, ...(process.stdout.isTTY ? [] : ["NO_COLOR=1"])],
    // The shell stays as pid 1, to reap orphans.
    ...["sh", "-c", 'ip link set lo up && node ../../node_modules/vitest/vitest.mjs run "$@"; exit $?'],
    ...["hawser-real-agents", ...process.argv.slice(2)],
  ],
  { stdio: "inherit" },
);
rmSync(scratch, { recursive: true, force: true });
if (error) throw error;
process.exitCode = status ?? 1;
