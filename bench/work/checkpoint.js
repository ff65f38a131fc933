// Prints what a checkpoint adds to a command, in time and on the disk, beside `git status` and a shadow repository.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { run, undo } from "hawser";
import { interleave, mapValues, median, timed } from "../measure.js";

const files = Number(process.argv[2]);
const top = `${process.env.HAWSER_HOME}/checkpoints-${process.pid}`;
const [cwd, shadow, state] = ["project", "shadow", "state"].map((name) => `${top}/${name}`);
process.env.HAWSER_HOME = state;
const sh = (script) => execFileSync("bash", ["-ec", script], { cwd, encoding: "utf8" });
const kibIn = (folder) => Number.parseInt(sh(`du -sk '${folder}'`), 10);

for (let file = 0; file < files; file++) {
  const folder = `${cwd}/d${Math.floor(file / 1000)}/d${Math.floor(file / 50)}`;
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/f${file}`, `line of file ${file}\n`.repeat(100));
}
sh("git init -q; git add .; git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm files");
// Git reads a file again for as long as its mtime is in the same second as the index's.
sh(`git init -q --bare '${shadow}'; sleep 1; git status >/dev/null`);

// hawser starts git too, because Node's `spawn` would add its own cost to git's.
const succeed = (command, options) => run(command, { cwd, throwOnFailure: true, ...options });
async function snapshot() {
  const env = { GIT_DIR: shadow, GIT_WORK_TREE: cwd };
  await succeed(["git", "add", "-A"], { env });
  await succeed(["git", "write-tree"], { env });
}
const variants = (command) => ({
  alone: () => succeed(command),
  hawser: () => succeed(command, { checkpoint: true }),
  async "shadow repository"() {
    await snapshot();
    await succeed(command);
    await snapshot();
  },
});

/** Resolves to each call's median time, less that of the command alone. */
async function added(calls, rounds) {
  const samples = await interleave(Object.keys(calls), rounds, (name) => timed(calls[name]));
  const { alone, ...others } = mapValues(samples, median);
  return mapValues(others, (ms, name) => (name === "git status" ? ms : ms - alone));
}

const status = { "git status": () => succeed(["git", "status", "--short"]) };
const idle = { ...variants(["/bin/true"]), ...status };
const firstMs = { hawser: await timed(idle.hawser), "shadow repository": await timed(idle["shadow repository"]) };
const firstKib = { hawser: kibIn(state), "shadow repository": kibIn(shadow) };
sh("sync");
await added(idle, 5);
const unchanged = await added(idle, 41);
const idleKib = kibIn(state) - firstKib.hawser;
const EDITS = 11;
const edited = await added({ ...variants("echo more >> d0/d0/f0"), ...status }, EDITS);
const editKib = (kibIn(state) - firstKib.hawser - idleKib) / EDITS;
const { checkpoint } = await succeed("rm -r d0", { checkpoint: true });
const undoMs = await timed(() => undo(checkpoint));
console.log(JSON.stringify({ unchanged, edited, firstMs, firstKib, idleKib, editKib, undoMs }));
