import { existsSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { debug } from "../core/debug.js";
import { HawserError, messageOf, type Warning } from "../core/errors.js";
import { removeFolder } from "../core/remove.js";
import { describeOutcome } from "../exec/describe.js";
import { isWithin, realPath } from "../sandbox/paths.js";
import { entriesOf, linksIn } from "../sandbox/repository.js";
import { accessTo } from "../sandbox/rules.js";
import type { SandboxOption, SandboxOptions } from "../sandbox/types.js";
import { checkOutFiles, configKeysOf, copyGitCryptKeys } from "./filters.js";
import { Git, type GitOptions, NO_HOOKS } from "./git.js";
import { isGone, listWorktrees, presence, registration } from "./registration.js";
import { type Checkout, commandSandbox, policyIn } from "./sandbox/checkout.js";
import { type GitRights, GitSandbox } from "./sandbox/git-sandbox.js";
import { refuseLinks } from "./sandbox/plain-file.js";

export const BASELINE_FILE = "hawser-baseline.json";
const HOOK_SETTING = /^(core\.hookspath$|hook\.)/;
const MAX_OTHER_WORKTREES = 200;

/**
 * A linked worktree, which need not exist yet. The last part of its path must be unique in the repository. Its `Git`
 * objects run no hooks, so that no hook can refuse hawser's own commands.
 */
export class Worktree {
  readonly path: string;
  /** The git folder with the worktree's own HEAD, index and reflog. */
  readonly ownGitDir: string;
  /** Runs in the git folder that all worktrees share, and so works even if the user's checkout is gone. */
  readonly shared: Git;
  /** Sees the worktree's HEAD, index and reflog, even if the worktree's folder is gone. */
  readonly history: Git;
  /** Runs in the worktree's folder. It ignores the `.git` file there, which may be missing or lead elsewhere. */
  readonly git: Git;

  readonly #checkout: Checkout;
  readonly #sandbox: GitSandbox | undefined;

  /** With `sandbox`, which comes from `strictestSandbox`, git runs in a sandbox. */
  constructor(gitDir: string, path: string, sandbox?: SandboxOptions) {
    this.path = path;
    this.ownGitDir = join(gitDir, "worktrees", basename(path));
    this.#checkout = { tree: path, gitDir, ownPaths: () => this.#ownPaths() };
    this.#sandbox = sandbox && new GitSandbox(this.#checkout, sandbox);
    this.shared = this.#confine(new Git(gitDir, { env: { GIT_DIR: gitDir }, config: [NO_HOOKS] }));
    this.history = this.shared.with({ env: { GIT_DIR: this.ownGitDir } });
    this.git = this.history.in(path).with({ env: { GIT_WORK_TREE: path } });
  }

  /** Works like `git`, but may write the worktree's files even in a sandbox. */
  get writingGit(): Git {
    return this.#confine(this.git, { write: [this.path, ...this.#protectedFiles()] });
  }

  /** Returns the `sandbox` option for a script or an agent in the worktree. Call `afterCommand` once that has ended. */
  sandboxFor(option: SandboxOption | undefined): SandboxOptions | undefined {
    return option && commandSandbox(this.#checkout, policyIn(this.path, option));
  }

  /** Whether the sandbox would keep a file, whose path has no link in it, from the worktree's commands. */
  readonly isHidden = (path: string): boolean =>
    this.#sandbox !== undefined && accessTo(this.#sandbox.rules(), path) === "none";

  /** Has the next git command first remove the named pipes that a sandboxed command may have left. */
  afterCommand(): void {
    this.#sandbox?.expectPipes();
  }

  /**
   * Does the work of `git worktree add` in steps, so that the first step can be retried if it collides with another git.
   * `checkout` is the user's own checkout, which may have a filter's keys. Call `runHook` afterwards if `mayHaveHook`.
   */
  async add(branch: string, checkout: string, signal: AbortSignal | undefined) {
    this.#refuseCopiedLinks();
    await this.#outside.outputWithRetry("worktree", "add", "--quiet", "--no-checkout", this.path, branch);
    // `this.git` sets `core.hooksPath` itself, and that must not be taken for a setting of the user's.
    const keys = await configKeysOf(new Git(this.path));
    if (keys.some((key) => key.startsWith("filter.git-crypt"))) {
      const userGitDir = existsSync(checkout) && (await new Git(checkout).tryLine("rev-parse", "--absolute-git-dir"));
      if (userGitDir) await copyGitCryptKeys(userGitDir, this.ownGitDir);
      await copyGitCryptKeys(this.shared.cwd, this.ownGitDir);
    }
    const mayHaveHook =
      keys.some((key) => HOOK_SETTING.test(key)) || existsSync(join(this.shared.cwd, "hooks/post-checkout"));
    // `this.git` sets GIT_WORK_TREE. Otherwise a `core.worktree` setting could make git reset the user's checkout.
    return { warnings: await checkOutFiles(this.writingGit.with({ signal }), keys), mayHaveHook };
  }

  /** Works like `git`, but may also write the worktree's files if there is a sandbox. */
  get writer(): Git {
    return this.#confine(this.git, { write: [this.path] });
  }

  /** Runs the post-checkout hook. As in git itself, a failure of the hook does not undo the checkout. */
  async runHook(commit: string, options: GitOptions): Promise<Warning[]> {
    const hook = ["--ignore-missing", "post-checkout", "--", "0".repeat(commit.length), commit, "1"];
    const git = this.#confine(new Git(this.path, options), { write: [this.path] });
    const { code, outcome, stderr } = await git.try("hook", "run", ...hook);
    this.afterCommand();
    const message = `The post-checkout hook ${describeOutcome(outcome)}, so the worktree may lack the files that the hook prepares${stderr ? `: ${stderr}` : "."}`;
    return code === 0 ? [] : [{ code: "HOOK_FAILED", message }];
  }

  /** Looks for the worktree on the disk and in git's list. If either answer is unknown, it throws `errorFor(reason)`. */
  async locate(errorFor: (reason: string) => Error = (reason) => this.couldNotTell(reason)) {
    const [folder, registered] = await Promise.all([presence(this.path), registration(this.shared, this.path)]);
    if (folder.is === "unknown") throw errorFor(folder.reason);
    if (registered.is === "unknown") throw errorFor(registered.reason);
    return { hasFolder: folder.is === "yes", registered: registered.is === "yes" ? registered : undefined };
  }

  /** Removes the worktree even if it holds work. Resolves once both the disk and git's list show that it is gone. */
  async remove(): Promise<void> {
    const { registered } = await this.locate();
    if (registered) {
      if (registered.locked) throw this.#notRemoved("it is locked. Unlock it with `git worktree unlock`");
      const listed = async () => (await listWorktrees(this.shared)).find(({ path }) => path === registered.path);
      const remove = ["worktree", "remove", "--force", registered.path];
      if ((await this.#outside.try(...remove)).code !== 0) {
        if ((await listed())?.locked) throw this.#notRemoved("another process has just locked it");
        debug("git could not remove a worktree, so hawser removes its folder", { path: this.path });
        // Git gives up at a read-only folder, and refuses a worktree that lost its `.git` file in an interrupted removal.
        await removeFolder(this.path).catch((error: unknown) => Promise.reject(this.#notRemoved(messageOf(error))));
        if (await listed()) await this.#outside.outputWithRetry(...remove);
      }
      if (await listed()) throw this.#notRemoved("git still lists it");
    }
    if (!(await isGone(this.path))) throw this.#notRemoved("its folder is still there");
  }

  couldNotTell(reason: string): HawserError {
    return this.#notRemoved(`could not tell whether it exists: ${reason}`);
  }

  /** Adding and removing a worktree writes the files that a sandbox protects. Neither runs a program or follows a link. */
  get #outside(): Git {
    return this.shared.with({ sandbox: undefined });
  }

  /** Lists the protected paths in the worktree. Git must write them as it checks out a commit that has hooks or settings. */
  #protectedFiles(): string[] {
    const tree = realPath(this.path);
    const rules = this.#sandbox?.rules({ write: [tree] }) ?? [];
    return rules.flatMap(({ kind, path }) =>
      kind === "protected" && isWithin(path, tree) && path !== `${tree}/.git` ? path : [],
    );
  }

  /** These files are copied to where the sandbox can read them, and any sandbox in the repository can write them. */
  #refuseCopiedLinks(): void {
    const { gitDir } = this.#checkout;
    const keys = linksIn(join(gitDir, "git-crypt")).map((link) => relative(gitDir, link));
    if (this.#sandbox) refuseLinks(gitDir, ["info/sparse-checkout", "git-crypt", ...keys]);
  }

  #confine(git: Git, rights?: GitRights): Git {
    return this.#sandbox?.confine(git, rights) ?? git;
  }

  /**
   * hawser copies `info` and git-crypt's keys to places that a sandbox can read, so they must not become links. Other
   * attempts are hidden from a sandbox, so `git worktree prune` there would empty their git folders. `index` and `HEAD` are the main checkout's.
   */
  #ownPaths(): string[] {
    const { gitDir } = this.#checkout;
    const worktrees = entriesOf(join(gitDir, "worktrees"), MAX_OTHER_WORKTREES).map(({ name }) => `worktrees/${name}`);
    const shared = ["hawser", "git-crypt", "index", "HEAD", ...worktrees].map((name) => join(gitDir, name));
    const others = shared.filter((path) => path !== this.ownGitDir && !path.includes("*") && existsSync(path));
    const baseline = existsSync(this.ownGitDir) ? [join(this.ownGitDir, BASELINE_FILE)] : [];
    return [...others, ...baseline, join(gitDir, "info")];
  }

  #notRemoved(problem: string): HawserError {
    const message = `The worktree ${this.path} was not removed: ${problem}.`;
    return new HawserError("CLEANUP_FAILED", message, { path: this.path });
  }
}
