// The repository that gets a run's branch. New objects go to a scratch folder first, so it never gets unfiltered files.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { textOf } from "../../files/names.js";
import { ALLOW_ANY_NAME, Git, NO_HOOKS, quotedPath } from "../../git/git.js";

/** With these settings, git takes the files exactly as the scratch folder has them. */
const PLAIN_FILES = ["core.fileMode=true", "core.symlinks=true", "core.safecrlf=false", "core.sparseCheckout=false"];
const STAGING_CONFIG = [NO_HOOKS, ...ALLOW_ANY_NAME, ...PLAIN_FILES, "index.sparse=false"];

export interface BranchTarget {
  /** A git in the repository itself. */
  git: Git;
  /** A git that reads both the repository's objects and the run's, and writes to the scratch folder. */
  staging: Git;
  /** The git folder that the repository's worktrees share. */
  commonDir: string;
  /** The `clean`, `smudge` and `process` commands of each filter, by its name. */
  filters: Map<string, Map<string, string>>;
}

export async function openTarget(repo: string, scratch: string): Promise<BranchTarget> {
  const git = new Git(repo);
  const path = (flag: string) => git.line("rev-parse", "--path-format=absolute", flag);
  const [gitDir, commonDir] = [await path("--git-dir"), await path("--git-common-dir")];
  const top = (await git.tryLine("rev-parse", "--show-toplevel")) || gitDir;
  const filters = new Map<string, Map<string, string>>();
  for (const field of await git.matches("config", "-z", "--get-regexp", "^filter\\..*\\.(clean|smudge|process)$")) {
    const [, name = "", kind = "", command] = /^filter\.([^\n]*)\.(\w+)\n(.*)$/s.exec(textOf(field)) ?? [];
    // A filter's command may name a script by its path from the top of the checkout.
    if (command) filters.set(name, new Map(filters.get(name)).set(kind, `cd "$HAWSER_CHECKOUT" && ${command}`));
  }
  const env = {
    GIT_DIR: gitDir,
    GIT_OBJECT_DIRECTORY: join(scratch, "objects"),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: quotedPath(join(commonDir, "objects")),
    GIT_NO_REPLACE_OBJECTS: "1",
    HAWSER_CHECKOUT: top,
  };
  return { git, staging: new Git(scratch, { env, config: STAGING_CONFIG }), commonDir, filters };
}

/** Copies the commits and any missing history into the repository, and checks that they are complete there. */
export async function sendCommits({ git, staging, commonDir }: BranchTarget, commits: string[]): Promise<void> {
  const packer = staging.withLines([...commits, "--not", ...(await git.lines("rev-parse", "--all"))]);
  const folder = join(staging.cwd, "outgoing");
  await fs.mkdir(folder, { recursive: true });
  const name = await packer.line("pack-objects", "--quiet", "--revs", "--non-empty", join(folder, "pack"));
  // Git treats a pack as complete once its index exists, so the index is copied last.
  for (const file of name ? [`pack-${name}.pack`, `pack-${name}.idx`] : []) {
    const place = join(commonDir, "objects/pack");
    await fs.mkdir(place, { recursive: true });
    await fs.copyFile(join(folder, file), join(place, `tmp_${file}`));
    await fs.rename(join(place, `tmp_${file}`), join(place, file));
  }
  await git.output("rev-list", "--quiet", "--objects", ...commits, "--not", "--all");
}
