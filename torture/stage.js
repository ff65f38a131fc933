// A round's disk: a small one for hawser, which a fault may fill, and beside it the user's files and the scripts' marks.
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  lchownSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { agentScript, projectFile } from "./scripts.js";

const DISK = "size=48m,mode=755";

export const mountMemory = (folder, options) => execFileSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", folder]);
const gitAs = (user, cwd, ...args) =>
  execFileSync("git", args, {
    ...user,
    cwd,
    encoding: "utf8",
    stdio: "pipe",
    env: { PATH: process.env.PATH },
  }).trimEnd();
const git = (...args) => gitAs({}, ...args);

/** With two commits, and with staged, unstaged and untracked work. */
export function makeRepository(repo) {
  mkdirSync(repo);
  for (const name of ["tracked", "shared", "old"]) writeFileSync(`${repo}/${name}`, "committed\n");
  git(repo, "init", "--quiet", "--template=", "--initial-branch=main");
  git(repo, "config", "user.name", "torture");
  git(repo, "config", "user.email", "torture@example.invalid");
  git(repo, "add", "--all");
  git(repo, "commit", "--quiet", "--message=first");
  writeFileSync(`${repo}/newer`, "committed\n");
  git(repo, "add", "--all");
  git(repo, "commit", "--quiet", "--message=second");
  for (const name of ["tracked", "untracked", "staged"]) writeFileSync(`${repo}/${name}`, "not committed\n");
  git(repo, "add", "staged");
}

export function setStage(lane, plan) {
  // Never the same path twice: SQLite closes a file late, and then removes the log that it finds beside that path.
  const root = mkdtempSync(`${lane.folder}/round-`);
  const [disk, repo, precious] = ["disk", "repo", "precious"].map((name) => `${root}/${name}`);
  const [home, tmp] = [`${disk}/home`, `${disk}/tmp`];
  const folderOf = ({ id }) => `${root}/work-${id}`;
  mkdirSync(disk);
  mountMemory(disk, DISK);
  for (const folder of [home, tmp, precious, ...plan.works.map(folderOf)]) mkdirSync(folder);
  // A landing moves its branch, so it has a repository of its own.
  const repoOf = (work) => (work.name === "land" ? `${folderOf(work)}/repo` : repo);
  const inGit = plan.works.filter(({ kind }) => kind === "attempt" || kind === "pipeline");
  for (const copy of new Set(inGit.map(repoOf))) cpSync(lane.repo, copy, { recursive: true });
  for (const work of plan.works) furnish(work, folderOf(work));
  const notes = [`${root}/.netrc`, ...[home, tmp, precious].map((folder) => `${folder}/hawser-notes`)];
  for (const path of notes) writeFileSync(path, "mine\n");
  const user = (plan.user === "nobody" && lane.nobody) || {};
  const give = (path) => user.uid && lchownSync(path, user.uid, user.gid);
  if (user.uid) for (const name of ["", ...readdirSync(root, { recursive: true })]) give(`${root}/${name}`);
  return {
    /** The ids with which the round's programs start. */
    user,
    give,
    /** The program that runs the owner, the MCP server and the CLI. */
    runtime: (plan.runtime === "bun" && lane.bun) || process.execPath,
    notes,
    repoOf,
    git: (...args) => gitAs(user, ...args),
    root,
    disk,
    repo,
    precious,
    home,
    tmp,
    folderOf,
    env: {
      PATH: process.env.PATH,
      HOME: root,
      HAWSER_HOME: home,
      TMPDIR: tmp,
      HAWSER_CONTAINMENT: "keeper",
      BUN_RUNTIME_TRANSPILER_CACHE_PATH: `${lane.folder}/shared/bun-${plan.user}`,
      DO_NOT_TRACK: "1", // Bun would send a report of a crash
    },
    /** The whole lines that a work has left under this name. */
    marks(work, name) {
      const path = `${folderOf(work)}/${name}`;
      return existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
    },
    clear() {
      execFileSync("umount", ["--lazy", disk]);
      rmSync(root, { recursive: true });
    },
  };
}

function furnish(work, folder) {
  if (work.kind === "attempt") writeFileSync(`${folder}/agent`, agentScript(work, folder), { mode: 0o755 });
  if (work.calls) mkdirSync(`${folder}/walk/${work.calls.map((_, at) => at).join("/")}`, { recursive: true });
  if (!work.changes) return;
  mkdirSync(`${folder}/project/a/b`, { recursive: true });
  for (const name of ["mine", "a/b/stays"]) writeFileSync(`${folder}/project/${name}`, "mine\n");
  for (const at of work.changes.keys()) {
    writeFileSync(`${folder}/project/${projectFile(at)}`, `file ${at}\n`.repeat(at === 3 ? 30_000 : at + 1));
  }
}
