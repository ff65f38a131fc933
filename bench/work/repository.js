import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** A packed repository with 50 files of about 1 KiB in each folder. */
export function makeRepository(files) {
  const repo = mkdtempSync(join(process.env.HAWSER_HOME, "repo-"));
  for (let file = 0; file < files; file++) {
    const folder = join(repo, `part-${Math.floor(file / 50)}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${file}.js`), `export const value = ${file};\n`.repeat(40));
  }
  const identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"];
  for (const args of ["init -q", "add -A", "commit -qm files", "gc -q"]) {
    execFileSync("git", [...identity, ...args.split(" ")], { cwd: repo });
  }
  return repo;
}
