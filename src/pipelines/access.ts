// Fetches the tokens for a run's git remotes, and keeps them out of every command's environment and output.
import { run } from "../commands/run.js";
import { HawserError } from "../core/errors.js";
import { describeOutcome } from "../exec/describe.js";
import type { Env } from "../exec/types.js";
import { Git, NO_HOOKS, NO_REPOSITORY } from "../git/git.js";
import { type Credentials, GitRemote } from "../git/remote.js";
import { initBare } from "../git/repository.js";
import { tempFolder } from "../process/temp-folder.js";
import type { WorkspaceSource } from "./model.js";
import type { TokenSource } from "./types.js";

export const DEFAULT_USERNAME = "x-access-token";
const TOKEN_TIMEOUT_MS = 60_000;
/** A shorter token is not hidden, because its text may occur in another variable or in output by chance. */
const MIN_SECRET_LENGTH = 8;

/** One attempt's access to git: to the run's repository, to its store of snapshots, and to local folders. */
export class GitAccess {
  readonly repo: GitRemote;
  /** The shared store of snapshots. It is `undefined` if the run keeps its snapshots in the state folder. */
  readonly store: GitRemote | undefined;
  readonly #source: WorkspaceSource;
  readonly #signal: AbortSignal | undefined;
  readonly #tokenVariables: string[];
  readonly #secrets: Set<string>;

  /** `secrets` holds every encoding of the run's tokens so far. Each new token is added to it. */
  constructor(source: WorkspaceSource, signal?: AbortSignal, secrets = new Set<string>()) {
    const { repo, token, snapshots, snapshotsToken } = source;
    this.#source = source;
    this.#signal = signal;
    this.#secrets = secrets;
    const gitRemote = (url: string, from?: TokenSource) =>
      new GitRemote(url, from && { fresh: () => this.#credentials(from), secrets: () => this.secrets });
    this.repo = gitRemote(repo, token);
    const sharedToken = snapshots && originOf(snapshots) === originOf(repo) ? token : undefined;
    this.store = snapshots ? gitRemote(snapshots, snapshotsToken ?? sharedToken) : undefined;
    this.#tokenVariables = [token?.env, snapshotsToken?.env].flatMap((name) => name ?? []);
    for (const name of this.#tokenVariables) this.#addSecret(process.env[name]?.trim() ?? "");
  }

  /** Returns the same access under another signal, for work that must continue after the attempt was cancelled. */
  withSignal(signal: AbortSignal): GitAccess {
    return new GitAccess(this.#source, signal, this.#secrets);
  }

  get secrets(): string[] {
    return [...this.#secrets];
  }

  git(cwd: string, env: Env = {}): Git {
    const timeoutMs = this.#source.checkoutTimeoutMs;
    return new Git(cwd, { env: { ...this.#withoutTokens(), ...env }, signal: this.#signal, timeoutMs });
  }

  /** Makes an empty temporary repository, for work on snapshots. `oid` is any object id of the run's repository. */
  async scratchRepository(oid: string): Promise<AsyncDisposable & { git: Git }> {
    const folder = await tempFolder("snapshots");
    try {
      await initBare(this.git(folder.path), folder.path, oid);
      return { ...folder, git: this.git(folder.path, { GIT_DIR: folder.path }).with({ config: [NO_HOOKS] }) };
    } catch (error) {
      await folder[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** Returns the environment for the install or a step. */
  commandEnv(own: Env): Env {
    return { ...NO_REPOSITORY, ...this.#withoutTokens(), ...this.#source.env, ...this.#source.inputs, ...own };
  }

  /** Unsets the variables that the tokens come from, and every other variable that holds a token. */
  #withoutTokens(): Env {
    const { secrets } = this;
    const names = secrets.length > 0 ? Object.keys(process.env) : [];
    const copies = names.filter((name) => secrets.some((secret) => process.env[name]?.includes(secret)));
    return Object.fromEntries([...this.#tokenVariables, ...copies].map((name) => [name, undefined]));
  }

  async #credentials({ env, command, username = DEFAULT_USERNAME }: TokenSource): Promise<Credentials> {
    const token = (command ? await this.#runTokenCommand(command) : (process.env[env ?? ""] ?? "")).trim();
    this.#addSecret(token, username);
    if (/^[^\s\0]+$/.test(token)) return { username, token };
    const problem = token ? "more than one word" : "no token";
    if (command) throw new HawserError("CHECKOUT_PERMANENT", `The token's command printed ${problem}.`);
    throw new HawserError("CHECKOUT_PERMANENT", `The variable ${env} holds ${problem}. Set it where the step runs.`);
  }

  #addSecret(token: string, username = DEFAULT_USERNAME): void {
    if (token.length < MIN_SECRET_LENGTH) return;
    const basic = Buffer.from(`${username}:${token}`).toString("base64");
    for (const encoding of [token, encodeURIComponent(token), basic]) this.#secrets.add(encoding);
  }

  async #runTokenCommand(command: string): Promise<string> {
    const options = { cwd: "/", signal: this.#signal, timeoutMs: TOKEN_TIMEOUT_MS, maxSpillBytes: 0 };
    const { ok, outcome, output } = await run(command, { ...options, stderr: "separate" });
    if (ok) return output.text;
    // The message shows none of the command's output, because a secret may be anywhere in it.
    const code = outcome.kind === "aborted" ? "ABORTED" : "CHECKOUT_TRANSIENT";
    throw new HawserError(code, `The token's command ${describeOutcome(outcome)}.`);
  }
}

function originOf(url: string): string | undefined {
  return URL.canParse(url) ? new URL(url).origin : undefined;
}
