// The questions that a scan asks git. None of them writes to the repository, or runs a program that its settings name.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { hasCode } from "../../core/errors.js";
import { type ByteString, bytesOf, textOf } from "../../files/names.js";
import { isWithin, realPath, statusOf } from "../../sandbox/paths.js";
import { askProgram } from "../program.js";

/** The commit that `HEAD` leads to, and the branch on the way. Either is empty if there is none. */
export interface Head {
  commit: string;
  branch: string;
}

/** The last answer about a repository, with the stamps of the files that the answer depends on. */
export interface GitFacts {
  head: Head | undefined;
  headFiles: string[];
  headStamp: string;
  /** These files say what is tracked and what is ignored. */
  ruleFiles: string[];
}

const FOLDERS_PER_CALL = 200;

export function stampOfFiles(files: readonly string[]): string {
  return files.map((file) => ((status) => (status ? `${status.ino} ${status.ctimeMs}` : ""))(statusOf(file))).join();
}

/** A sandboxed command may have written a `git` into the project, as in `node_modules/.bin`, which npm puts on `PATH`. */
function pathOutside(project: string): string {
  const isOutside = (folder: string) =>
    isAbsolute(folder) && !isWithin(folder, project) && !isWithin(realPath(folder), project);
  return (process.env.PATH ?? "").split(":").filter(isOutside).join(":") || "/usr/bin:/bin";
}

export class ProjectGit {
  readonly #project: string;
  readonly #store: string;
  readonly #signal: AbortSignal;

  constructor(project: string, store: string, signal: AbortSignal) {
    this.#project = project;
    this.#store = store;
    this.#signal = signal;
  }

  /** Returns `known` itself if `HEAD` cannot have moved, so that most scans run no git at all. */
  async facts(known: GitFacts | undefined): Promise<GitFacts> {
    if (known && known.headStamp === stampOfFiles(known.headFiles)) return known;
    const line = async (...args: string[]) => textOf((await this.#ask(args)).stdout).replace(/\n$/, "");
    const dotGit = join(this.#project, ".git");
    const where = existsSync(dotGit)
      ? await line("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
      : "";
    const [own, common] = where.split("\n");
    if (!own || !common)
      return { head: undefined, headFiles: [dotGit], headStamp: stampOfFiles([dotGit]), ruleFiles: [] };
    const headFiles = [`${own}/HEAD`, `${common}/packed-refs`, `${own}/reftable`, `${common}/reftable`];
    if (own !== dotGit) headFiles.push(dotGit);
    // Each stamp is taken before the question, so that a change in between is seen next time.
    const firstStamp = stampOfFiles(headFiles);
    const ref = await line("symbolic-ref", "--quiet", "HEAD");
    const refFile = `${common}/${ref || "refs/none"}`;
    const headStamp = `${firstStamp},${stampOfFiles([refFile])}`;
    const head = {
      commit: await line("rev-parse", "--quiet", "--verify", "HEAD"),
      branch: ref.replace("refs/heads/", ""),
    };
    return {
      head,
      headFiles: [...headFiles, refFile],
      headStamp,
      ruleFiles: [`${own}/index`, `${common}/info/exclude`],
    };
  }

  /** Resolves to those of these folders that git ignores. If git cannot tell, none is ignored, and all are recorded. */
  async findIgnored(folders: readonly ByteString[]): Promise<Set<ByteString>> {
    if (folders.length === 0) return new Set();
    // The prefix "./" keeps git from reading the start of a name as pathspec magic.
    const stdin = bytesOf(folders.map((path) => `./${path}\0`).join(""));
    const args = ["check-ignore", "-z", "--no-index", "--stdin"];
    const inRepository = existsSync(join(this.#project, ".git")) ? await this.#ask(args, stdin) : undefined;
    const isAnswered = inRepository?.code === 0 || inRepository?.code === 1;
    const { stdout } = isAnswered ? inRepository : await this.#ask(args, stdin, this.#emptyRepository());
    return new Set(stdout.split("\0").map((path) => path.slice(2)));
  }

  /** Resolves to the tracked files in these folders. */
  async findTracked(folders: readonly ByteString[]): Promise<ByteString[]> {
    if (folders.length === 0 || !existsSync(join(this.#project, ".git"))) return [];
    // An argument must be text. Without arguments, git lists every file, and the caller picks the ones that it needs.
    const canName = folders.length <= FOLDERS_PER_CALL && folders.every((path) => !textOf(path).includes("\uFFFD"));
    const named = canName ? folders.map((path) => `:(literal)${textOf(path)}`) : [];
    return (await this.#ask(["ls-files", "-z", "--", ...named])).stdout.split("\0").slice(0, -1);
  }

  /** Git reads `.gitignore` only for a repository, so a plain folder borrows an empty one. */
  #emptyRepository(): string {
    const gitDir = join(this.#store, "empty.git");
    for (const folder of ["objects", "refs"]) mkdirSync(join(gitDir, folder), { recursive: true, mode: 0o700 });
    writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/main\n", { mode: 0o600 });
    return gitDir;
  }

  async #ask(args: string[], stdin?: Uint8Array, gitDir = join(this.#project, ".git")) {
    const inherited = Object.keys(process.env).filter((name) => /^GIT_(?!CONFIG_|EXEC_PATH)/.test(name));
    const env = {
      ...Object.fromEntries(inherited.map((name) => [name, undefined])),
      PATH: pathOutside(this.#project),
      GIT_DIR: gitDir,
      GIT_WORK_TREE: this.#project,
      GIT_OPTIONAL_LOCKS: "0",
      // A partial clone would fetch a missing object, with a program that the repository's settings name.
      GIT_ALLOW_PROTOCOL: "none",
    };
    try {
      const argv = ["git", "-c", "core.fsmonitor=false", ...args];
      return await askProgram(argv, { cwd: this.#project, env, stdin, signal: this.#signal });
    } catch (error) {
      if (hasCode(error, "COMMAND_NOT_FOUND", "CWD_NOT_FOUND")) return { code: undefined, stdout: "" };
      throw error;
    }
  }
}
