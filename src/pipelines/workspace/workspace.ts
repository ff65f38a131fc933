import { promises as fs } from "node:fs";
import { join } from "node:path";
import { HawserError } from "../../core/errors.js";
import { type Git, pathIn, type Raw } from "../../git/git.js";
import { initBare } from "../../git/repository.js";
import { type TempFolder, tempFolder } from "../../process/temp-folder.js";
import { runScript } from "../command.js";
import type { Context } from "../context.js";
import type { TreeState } from "../model.js";
import { fetchInto, refreshIndex, withinBudget } from "./checkout.js";
import { SAME_EVERYWHERE, type Scan, Scanner } from "./scanner.js";

const WITNESS = ".git/hawser-workspace";

/**
 * One checkout. It is in its owner's folder, so it goes when that process does. Each is built once, from an empty
 * folder, and one that is in doubt is never mended.
 */
export class Workspace implements AsyncDisposable {
  readonly path: string;
  /** In hawser's own git folder, which borrows the checkout's objects. */
  readonly objects: Git;
  readonly #folder: TempFolder;
  readonly #git: Git;
  readonly scanner: Scanner;
  /** As the install or the last step left it. */
  #last: Scan | undefined;

  static async make(context: Context): Promise<Workspace> {
    return new Workspace(await tempFolder("workspace"), context);
  }

  private constructor(folder: TempFolder, { access }: Context) {
    const gitDir = join(folder.path, "hawser.git");
    this.#folder = folder;
    this.path = join(folder.path, "checkout");
    // It outlasts the attempt that made it, and so must not be bound to that one's signal.
    this.#git = access.git(this.path).with({ signal: undefined });
    this.objects = access.git(gitDir, { GIT_DIR: gitDir }).with({ signal: undefined });
    this.scanner = new Scanner(this.#git, gitDir);
  }

  get last(): Scan | undefined {
    return this.#last;
  }

  /** Checks out the commit with the earlier steps' changes, if any, and installs. Resolves to the commit's tree. */
  async build(context: Context, commit: string, state?: TreeState): Promise<string> {
    context.update({ phase: "checkout", rebuilt: true });
    await fs.mkdir(this.path);
    const base = await withinBudget(context, async (signal) => {
      await fetchInto(this.#git.with({ signal }), commit, context);
      await fs.writeFile(join(this.path, WITNESS), "");
      await initBare(this.#git, this.objects.cwd, commit);
      await fs.writeFile(join(this.objects.cwd, "objects/info/alternates"), "../../checkout/.git/objects\n");
      const tree = await this.#git.line("rev-parse", `${commit}^{tree}`);
      if (state?.snapshot) await context.snapshots.fetch(this.objects.with({ signal }), [state.snapshot]);
      await this.scanner.checkOut(state?.work ?? tree);
      const added = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", tree, state?.work ?? tree];
      await refreshIndex(this.#git.with({ env: SAME_EVERYWHERE }), state ? await this.objects.fields(...added) : []);
      return tree;
    });
    const { install, installTimeoutMs } = context.source;
    if (install === undefined) return base;
    context.update({ phase: "install" });
    await runScript(context, "install", install, { cwd: this.path, env: {}, timeoutMs: installTimeoutMs });
    return base;
  }

  /** Puts back what the install has changed or does not make, and verifies the result. */
  async restore(state: TreeState): Promise<void> {
    const { files, outputs } = await this.scanner.restore(state, state.outputPaths);
    if (files !== state.files || outputs !== state.outputs) {
      throw new HawserError("WORKSPACE_LOST", "The restored files are not those of the snapshot.");
    }
    for (const folder of state.emptyFolders) await fs.mkdir(pathIn(this.path, folder), { recursive: true });
    await this.scan(state.outputPaths);
    if (state.files !== state.work) await refreshIndex(this.#git, []);
  }

  async scan(outputPaths: readonly string[]): Promise<Scan> {
    this.#last = await this.scanner.scan(outputPaths);
    return this.#last;
  }

  /** Whether it has exactly the state's files, and still every ignored file or folder that it had, such as the install's. */
  async holds(state: TreeState): Promise<boolean> {
    const before = this.#last;
    if (before?.files !== state.files || before.outputs !== state.outputs || !(await this.exists())) return false;
    const now = await this.scan(state.outputPaths).catch(() => undefined);
    const others = new Set<Raw>(now?.others);
    const expected = [...before.others, ...state.emptyFolders.filter((folder) => !folder.slice(0, -1).includes("/"))];
    return now?.files === state.files && now.outputs === state.outputs && expected.every((path) => others.has(path));
  }

  /** A folder of the same name that was made anew is not it. */
  async exists(): Promise<boolean> {
    const witnesses = [join(this.path, WITNESS), join(this.objects.cwd, "index")].map((path) => fs.access(path));
    return (await Promise.allSettled(witnesses)).every(({ status }) => status === "fulfilled");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#folder[Symbol.asyncDispose]();
  }
}
