// A workspace's files as git trees. It has a git folder and indexes of its own, so nothing that a step does with git
// can hide a change, and an unchanged file costs one `lstat`.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { type Git, pathIn, type Raw } from "../../git/git.js";
import { isInRepository, takeBytesAsTheyAre } from "../../git/save.js";
import { type Changes, isDeletion, isSubmodule, setEntries } from "../../git/trees.js";
import { isUntouched, type Stamps, statOf, takeStamps } from "./stamps.js";

/** So that every worker sees the same files, whatever its user has set. */
export const SAME_EVERYWHERE = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_ATTR_NOSYSTEM: "1",
  GIT_CONFIG_COUNT: undefined,
  GIT_CONFIG_PARAMETERS: undefined,
  XDG_CONFIG_HOME: "/dev/null",
};

export interface Scan {
  files: string;
  outputs: string;
  /** The topmost of the ignored files and folders, and of the empty folders. A folder ends in a slash. */
  others: Raw[];
  /** The ctimes of those that are files. */
  otherTimes: Map<Raw, number | undefined>;
  /** The files in `outputs`. */
  outputFiles: Raw[];
}

export class Scanner {
  readonly #files: Git;
  readonly #outputs: Git;
  readonly #gitDir: string;
  #outputFiles: Raw[] = [];
  #emptyTree = "";
  /** Nothing, once the index has been changed in another way. */
  #last: { tree: string; stamps: Stamps } | undefined;

  /** `git` is in the workspace. */
  constructor(git: Git, gitDir: string) {
    this.#gitDir = gitDir;
    this.#files = git.with({ env: { ...SAME_EVERYWHERE, GIT_DIR: gitDir, GIT_WORK_TREE: git.cwd } });
    this.#outputs = this.#files.with({ env: { GIT_INDEX_FILE: join(gitDir, "outputs") } });
  }

  /** Puts `tree` into the empty workspace. */
  async checkOut(tree: string): Promise<void> {
    await this.#files.output("read-tree", "--reset", "-u", tree);
    // A submodule's files are scanned as any others are, so that a change to them is saved too.
    const entries = await this.#files.fields("ls-files", "-z", "--stage");
    const submodules = entries.filter(isSubmodule).map((entry) => entry.slice(entry.indexOf("\t") + 1));
    if (submodules.length > 0)
      await this.#files.fed(submodules).output("update-index", "-z", "--force-remove", "--stdin");
    // From here on, a change of line endings is a change.
    await takeBytesAsTheyAre(this.#gitDir);
    if (entries.some((entry) => entry.endsWith(".gitattributes")))
      await this.#files.output("add", "--renormalize", ".");
    this.#emptyTree = await this.#outputs.line("write-tree");
  }

  /** `tree` with these changes as a commit would have them, by the repository's own line-ending rules and filters. */
  async asCommitted(tree: string, changes: Changes): Promise<string> {
    const env = {
      GIT_DIR: ".git",
      GIT_INDEX_FILE: join(this.#gitDir, "work"),
      GIT_OBJECT_DIRECTORY: join(this.#gitDir, "objects"),
    };
    const git = this.#files.with({ env });
    await git.output("read-tree", tree);
    await setEntries(
      git,
      [...changes].filter(([, entry]) => isDeletion(entry)),
    );
    const written = [...changes].flatMap(([path, entry]) => (isDeletion(entry) ? [] : [path]));
    await git.fed(written).output("update-index", "-z", "--add", "--replace", "--stdin");
    return git.line("write-tree");
  }

  async scan(outputPaths: readonly string[]): Promise<Scan> {
    const last = this.#last;
    const [added, untouched] = await Promise.all([
      this.#untracked("--exclude-standard"),
      last && isUntouched(last.stamps),
    ]);
    const isAdded = new Set(added);
    const below = outputPaths.length > 0 ? await this.#untracked("--", ...pathspecs(outputPaths)) : [];
    const outputFiles = below.filter((path) => !isAdded.has(path));
    const files = untouched && added.length === 0 && this.#last ? this.#last.tree : await this.#scanFiles(added);
    const [others, outputs] = await Promise.all([
      this.#files.fields("ls-files", "-z", "--others", "--directory"),
      this.#scanOutputs(outputFiles),
    ]);
    const loose = others.filter((path) => !path.endsWith("/"));
    const otherTimes = new Map(loose.map((path) => [path, statOf(pathIn(this.#files.cwd, path))?.ctimeMs]));
    return { files, outputs, others, otherTimes, outputFiles };
  }

  /** The files that these paths or globs name, ignored or not. */
  filesAt(paths: readonly string[]): Promise<Raw[]> {
    return this.#files.fields("ls-files", "-z", "--cached", "--others", "--", ...pathspecs(paths));
  }

  /** Resolves to a scan of the result. */
  async restore({ files, outputs }: Pick<Scan, "files" | "outputs">, outputPaths: readonly string[]): Promise<Scan> {
    let scan = await this.scan(outputPaths);
    if (scan.files !== files) {
      this.#last = undefined;
      await this.#files.output("read-tree", "--reset", "-u", files);
      scan = await this.scan(outputPaths);
    }
    if (scan.outputs === outputs) return scan;
    await this.#outputs.output("read-tree", "--reset", "-u", outputs);
    this.#outputFiles = await this.#outputs.fields("ls-files", "-z");
    return this.scan(outputPaths);
  }

  /** Git lists a nested repository as one folder, unless the index has something inside it. `add --update` drops that. */
  async #untracked(...filter: string[]): Promise<Raw[]> {
    const entered = new Set<Raw>();
    for (;;) {
      const listed = await this.#files.fields("ls-files", "-z", "--others", ...filter);
      const nested = listed.filter((path) => path.endsWith("/") && !entered.has(path));
      if (nested.length === 0) return listed.filter((path) => !path.endsWith("/") && !isInRepository(path));
      const blob = await this.#files.with({ stdin: Buffer.alloc(0) }).line("hash-object", "-w", "--stdin");
      this.#last = undefined;
      for (const folder of nested) entered.add(folder);
      await setEntries(
        this.#files,
        nested.map((folder) => [`${folder}.hawser-placeholder`, `100644 ${blob}`]),
      );
    }
  }

  async #scanFiles(added: Raw[]): Promise<string> {
    const paths = [...(await this.#files.fields("ls-files", "-z")), ...added].map((path) =>
      pathIn(this.#files.cwd, path),
    );
    const stamps = await takeStamps(paths, join(this.#gitDir, "clock"));
    await this.#files.output("add", "--update");
    if (added.length > 0) await this.#files.fed(added).output("update-index", "-z", "--add", "--replace", "--stdin");
    this.#last = { tree: await this.#files.line("write-tree"), stamps };
    return this.#last.tree;
  }

  async #scanOutputs(paths: Raw[]): Promise<string> {
    const present = new Set(paths);
    const gone = this.#outputFiles.filter((path) => !present.has(path));
    if (gone.length > 0) await this.#outputs.fed(gone).output("update-index", "-z", "--force-remove", "--stdin");
    this.#outputFiles = paths;
    if (paths.length === 0) return this.#emptyTree;
    await this.#outputs.fed(paths).output("update-index", "-z", "--add", "--replace", "--stdin");
    return this.#outputs.line("write-tree");
  }
}

/** As in a shell, `*` stops at a slash. A folder that matches counts with all in it. */
function pathspecs(paths: readonly string[]): string[] {
  return paths.map((path) => path.replace(/\/+$/, "")).flatMap((path) => [`:(glob)${path}`, `:(glob)${path}/**`]);
}

/** The innermost folders below `folder`, which ends in a slash. Nothing, if there is a file anywhere in it. */
export async function emptyFoldersIn(root: string, folder: Raw): Promise<Raw[] | undefined> {
  const entries = await fs
    .readdir(pathIn(root, folder), { withFileTypes: true, encoding: "latin1" })
    .catch(() => undefined);
  if (!entries || entries.some((entry) => !entry.isDirectory())) return undefined;
  const found: Raw[] = entries.length === 0 ? [folder] : [];
  for (const { name } of entries) {
    const inner = await emptyFoldersIn(root, `${folder}${name}/`);
    if (!inner) return undefined;
    found.push(...inner);
  }
  return found;
}
