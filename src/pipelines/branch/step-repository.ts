// Unpacks from a snapshot the repository that a run's steps worked in.
import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { type ByteString, pathIn } from "../../files/names.js";
import type { Git } from "../../git/git.js";
import type { TreeState } from "../model.js";
import {
  entriesWhere,
  HEAD_FILE,
  isRefOrObject,
  loadEntries,
  withoutOutwardLinks,
  writeEntries,
} from "../workspace/git/entries.js";
import type { BranchTarget } from "./target.js";

/** The objects of git-lfs and of submodules, which lie outside the repository's own store. */
const OTHER_OBJECTS = /^\.git\/(lfs|modules\/.+?)\/objects\/.*[^/]$/s;

const isNeeded = (path: ByteString) => isRefOrObject(path) || OTHER_OBJECTS.test(path) || path === ".git/info/exclude";

interface StepRepository {
  /** A git in the steps' repository, or `undefined` if the steps did nothing with git. */
  git: Git | undefined;
  /** The commits that came from a git remote, and so are not the steps' own. */
  fetched: string[];
  /** The commit of each branch, tag and stash entry, by name. */
  tips: Map<string, string>;
  /** Copies the objects of git-lfs, and those of each submodule that the target has. */
  copyOtherObjects(): Promise<void>;
}

export async function unpackRepository(scratch: Git, state: TreeState, target: BranchTarget): Promise<StepRepository> {
  const root = join(scratch.cwd, "steps");
  const gitDir = join(root, ".git");
  const saved = withoutOutwardLinks(entriesWhere(await loadEntries(scratch, state.git), isNeeded));
  await writeEntries(scratch, root, saved);
  async function copyOtherObjects(): Promise<void> {
    const stores = new Set([...saved.keys()].flatMap((path) => OTHER_OBJECTS.exec(path)?.[1] ?? []));
    for (const store of stores) {
      const [from, to] = [join(gitDir, store, "objects"), join(target.commonDir, store, "objects")];
      const isWanted = store === "lfs" || existsSync(to);
      if (isWanted && existsSync(from)) await fs.cp(from, to, { recursive: true, force: false });
    }
  }
  if (!saved.has(HEAD_FILE)) return { git: undefined, fetched: [], tips: new Map(), copyOtherObjects };

  await fs.mkdir(join(gitDir, "objects"), { recursive: true });
  await fs.copyFile(join(scratch.cwd, "config"), join(gitDir, "config"));
  await fs.writeFile(join(scratch.cwd, "objects/info/alternates"), "../steps/.git/objects\n");
  const git = target.staging.with({ env: { GIT_DIR: gitDir } });
  const tips = new Map<string, string>();
  // A step may have left a ref broken. The other branches then go unmentioned, and the run's branch is still made.
  async function addTips(...args: string[]): Promise<void> {
    const { stdout } = await git.try(...args);
    for (const [, oid = "", name = ""] of stdout.matchAll(/^(\w+) (.*)$/gm)) tips.set(name, oid);
  }
  const commitOfRef = "%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)";
  await addTips("for-each-ref", `--format=${commitOfRef} %(refname:short)`, "refs/heads", "refs/tags");
  await addTips("log", "--walk-reflogs", "--format=%H %gd", "refs/stash", "--");
  return { git, fetched: await fetchedCommits(root, saved.keys()), tips, copyOtherObjects };
}

/** A push also moves a remote-tracking branch, so only the reflogs tell which commits were fetched. */
async function fetchedCommits(root: string, paths: Iterable<ByteString>): Promise<string[]> {
  const commits: string[] = [];
  const pushed = new Set<string>();
  for (const path of paths) {
    if (!/^\.git\/(FETCH_HEAD|logs\/refs\/remotes\/.*[^/])$/.test(path)) continue;
    const text = await fs.readFile(pathIn(root, path), "latin1");
    for (const line of text.split("\n").filter(Boolean)) {
      const oid = (path.endsWith("FETCH_HEAD") ? line.split("\t")[0] : line.split(" ")[1]) ?? "";
      if (line.endsWith("\tupdate by push")) pushed.add(oid);
      else commits.push(oid);
    }
  }
  return [...new Set(commits)].filter((oid) => !pushed.has(oid));
}
