// Runs git commands against a git remote, and tells a permanent failure from a transient one. Git exits with 128 for
// nearly every failure and its message holds users' paths, so the answer comes from the disk and the last HTTP status.
import { promises as fs } from "node:fs";
import { fileURLToPath } from "node:url";
import { debug } from "../core/debug.js";
import { errnoOf, HawserError } from "../core/errors.js";
import { describeOutcome } from "../exec/describe.js";
import type { Env } from "../exec/types.js";
import type { ByteString } from "../files/names.js";
import { type Git, type GitResult, NO_HOOKS } from "./git.js";

const TRACE_LINE = /^\d\d:\d\d:\d\d\.\d+ \S+:\d+ +(.*)/;
const MAX_TRACE_BYTES = 256 * 1024;
const MAX_MESSAGE_CHARACTERS = 2000;
const REFUSAL_STATUSES = [401, 403, 404, 410];
const CREDENTIAL_HELPER = `!f() { test "$1" = get && printf 'username=%s\\npassword=%s\\n' "$HAWSER_GIT_USER" "$HAWSER_GIT_TOKEN"; }; f`;
const NO_PROMPTS = { GIT_ASKPASS: "", SSH_ASKPASS_REQUIRE: "never", GIT_CURL_VERBOSE: undefined };
const TRACE_HTTP = {
  GIT_TRACE_CURL: "2",
  GIT_TRACE_CURL_NO_DATA: "1",
  GIT_TRACE_REDACT: "1",
  GIT_TRACE_BARE: undefined,
};

export interface Credentials {
  username: string;
  token: string;
}

interface CredentialSource {
  /** Reads the current credentials, which may have been renewed since the last call. */
  fresh(): Promise<Credentials>;
  secrets(): string[];
}

export interface GitRemoteResult extends GitResult {
  /** The status of the last HTTP request, if that request got an answer. */
  status?: number | undefined;
}

export class GitRemote {
  /** A URL, or the absolute path of a local repository. */
  readonly url: string;
  readonly isLocal: boolean;
  readonly #credentialSource: CredentialSource | undefined;
  #credentials: Credentials | undefined;

  constructor(url: string, credentialSource?: CredentialSource) {
    this.url = url.startsWith("file://") ? fileURLToPath(url) : url;
    this.isLocal = this.url.startsWith("/");
    this.#credentialSource = credentialSource;
  }

  /** If the server refuses the command and the token has changed meanwhile, the command runs once more. */
  async try(git: Git, ...args: string[]): Promise<GitRemoteResult> {
    if (!this.#credentials) await this.#refreshCredentials();
    const result = await this.#run(git, args);
    const isRefused = result.code !== 0 && REFUSAL_STATUSES.includes(result.status ?? 0);
    if (isRefused) debug("git remote refused a command", { status: result.status });
    return isRefused && (await this.#refreshCredentials()) ? this.#run(git, args) : result;
  }

  async output(git: Git, ...args: string[]): Promise<ByteString> {
    const result = await this.try(git, ...args);
    if (result.code !== 0) throw await this.errorFor(git, result);
    return result.stdout;
  }

  /** Returns the error for a failed command. A failure that is not proved to be permanent counts as transient. */
  async errorFor(git: Git, { code, outcome, status = 0, stderr }: GitRemoteResult): Promise<HawserError> {
    const details = stderr ? `\n${stderr}` : "";
    if (REFUSAL_STATUSES.includes(status) && code) {
      const meaning = status === 401 || status === 403 ? "refused the credentials" : "has no such repository";
      return this.permanentError(`the server ${meaning} (HTTP ${status}).${details}`);
    }
    if (this.isLocal && code) {
      const errno = await fs.stat(this.url).then(() => undefined, errnoOf);
      if (errno === "ENOENT" || errno === "ENOTDIR") return this.permanentError("it does not exist.");
      const probe = await git.try("ls-remote", this.url, "HEAD");
      if (probe.code)
        return this.permanentError(`it is not the top of a repository that git can read.\n${probe.stderr}`);
      if ((await this.tryInside(git, "config", "--get-regexp", "^remote\\..*\\.promisor$")).code === 0) {
        return this.permanentError(`it is a partial clone, and lacks files. Use its URL, or depth: 1.${details}`);
      }
    }
    const problem = status >= 400 ? `the server answered HTTP ${status}` : `git ${describeOutcome(outcome)}`;
    return new HawserError("CHECKOUT_TRANSIENT", `Cannot reach ${this.url}: ${problem}.${details}`);
  }

  /** Runs a command inside a local repository. The user has named the repository, so a bare one is allowed. */
  tryInside(git: Git, ...args: string[]): Promise<GitResult> {
    return git.try("-c", "safe.bareRepository=all", "-C", this.url, ...args);
  }

  permanentError(problem: string): HawserError {
    return new HawserError("CHECKOUT_PERMANENT", `Cannot use ${this.url}: ${problem}`);
  }

  async #refreshCredentials(): Promise<boolean> {
    const before = this.#credentials?.token;
    this.#credentials = await this.#credentialSource?.fresh();
    return this.#credentials?.token !== before;
  }

  async #run(git: Git, args: string[]): Promise<GitRemoteResult> {
    const env = { ...NO_PROMPTS, ...TRACE_HTTP, ...this.#credentialEnv() };
    const redact = this.#credentialSource?.secrets();
    // Hooks are turned off, because a hook would inherit the token.
    const result = await git.with({ env, config: [NO_HOOKS], redact, maxStderrBytes: MAX_TRACE_BYTES }).try(...args);
    let status: number | undefined;
    const message: string[] = [];
    for (const line of result.stderr.split("\n")) {
      const [, trace] = TRACE_LINE.exec(line) ?? [];
      if (trace === undefined) message.push(line);
      // The first 401 only asks for credentials, so each new request clears the status.
      else if (/^(=> Send header: (GET|POST) |== Info: +Trying )/.test(trace)) status = undefined;
      else status = Number(/^<= Recv header: HTTP\/\S+ (\d{3})/.exec(trace)?.[1]) || status;
    }
    return { ...result, status, stderr: message.join("\n").trim().slice(-MAX_MESSAGE_CHARACTERS) };
  }

  /** Only this origin gets the token. The user's own credential helpers are turned off, because they would store it. */
  #credentialEnv(): Env {
    if (!this.#credentials) return {};
    const count = Number(process.env.GIT_CONFIG_COUNT) || 0;
    return {
      GIT_CONFIG_COUNT: `${count + 2}`,
      [`GIT_CONFIG_KEY_${count}`]: "credential.helper",
      [`GIT_CONFIG_VALUE_${count}`]: "",
      [`GIT_CONFIG_KEY_${count + 1}`]: `credential.${new URL(this.url).origin}.helper`,
      [`GIT_CONFIG_VALUE_${count + 1}`]: CREDENTIAL_HELPER,
      HAWSER_GIT_USER: this.#credentials.username,
      HAWSER_GIT_TOKEN: this.#credentials.token,
    };
  }
}
