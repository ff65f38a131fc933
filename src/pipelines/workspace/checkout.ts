import ms from "ms";
import { onAbort, setDeadline } from "../../core/async.js";
import { HawserError } from "../../core/errors.js";
import { type ByteString, textOf } from "../../files/names.js";
import { fetchCommit, PINNED_REF } from "../../git/fetch.js";
import type { Git } from "../../git/git.js";
import { objectFormat } from "../../git/repository.js";
import { HAWSER_AS_AUTHOR } from "../../git/save.js";
import { redactText } from "../../output/redact.js";
import type { TaskContext } from "../context.js";

/** Gives an empty folder a `.git` whose HEAD and index are at `commit`. It writes none of the commit's files. */
export async function fetchInto(git: Git, commit: string, time: number, context: TaskContext): Promise<void> {
  const { access, source } = context;
  // A snapshot stores refs as files.
  await git.with({ env: { GIT_DEFAULT_REF_FORMAT: "files" } }).output("init", "--quiet", objectFormat(commit));
  await git.output("config", "remote.origin.url", access.repo.url);
  await git.output("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
  if (access.repo.isLocal) await git.output("config", "remote.origin.pushurl", "/dev/null/no-push-to-your-checkout");
  // The history stays in packs, so that every loose object comes from a step.
  await fetchCommit(git.with({ config: ["fetch.unpackLimit=1"] }), access.repo, commit, source.depth);
  await throwIfTokenLeaked(git, context);
  if (!(await git.resolveCommit(commit))) throw access.repo.permanentError(`${commit} is not a commit.`);
  // With a fixed author and date, the reflog begins with the same line in each of the run's workspaces.
  const env = { ...HAWSER_AS_AUTHOR, GIT_COMMITTER_DATE: `@${time} +0000` };
  await git.with({ env }).output("update-ref", "--no-deref", "HEAD", commit);
  await git.output("read-tree", commit);
}

/** Resolves to the refs that came with the checkout, such as the tags in the commit's history. */
export async function fetchedRefs(git: Git): Promise<ByteString[]> {
  return (await git.lines("for-each-ref", "--format=%(refname)")).filter((ref) => ref !== PINNED_REF);
}

export async function deleteRefs(git: Git, refs: readonly ByteString[]): Promise<void> {
  const commands = refs.flatMap((ref) => [`delete ${ref}`, ""]);
  if (refs.length > 0) await git.withFields(commands).output("update-ref", "--no-deref", "-z", "--stdin");
}

export async function markIntentToAdd(git: Git, paths: ByteString[]): Promise<void> {
  const add = ["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"];
  const literalGit = git.with({ env: { GIT_LITERAL_PATHSPECS: "1" } });
  if (paths.length > 0) await literalGit.withFields(paths).output(...add);
}

/** Every step can read git's config, which includes the URLs of the git remotes. */
async function throwIfTokenLeaked(git: Git, { access, warn }: TaskContext): Promise<void> {
  const { secrets } = access;
  if (secrets.length === 0) return;
  const fields = (await git.fields("config", "--list", "--show-origin", "-z")).map(textOf);
  const index = fields.findIndex((field) => secrets.some((secret) => field.includes(secret)));
  if (index < 0) return;
  const place = redactText(`${fields[index]?.split("\n")[0]}, from ${fields[index - 1]}`, secrets);
  warn({ code: "TOKEN_LEAKED", message: `The token was found in git's config (${place}). Revoke it.` });
  throw new HawserError("CHECKOUT_TRANSIENT", "The checkout was discarded, because its git config held the token.");
}

/** Applies `checkoutTimeout` to all of the commands of `work` together. */
export async function withCheckoutTimeout<T>(context: TaskContext, work: (signal: AbortSignal) => Promise<T>) {
  const { signal, source } = context;
  const stop = new AbortController();
  const cancels = [setDeadline(source.checkoutTimeoutMs, () => stop.abort()), onAbort(signal, () => stop.abort())];
  if (signal.aborted) stop.abort();
  try {
    return await work(stop.signal);
  } catch (error) {
    if (signal.aborted || !stop.signal.aborted) throw error;
    const message = `The checkout of ${source.repo} took more than ${ms(source.checkoutTimeoutMs)}. Raise checkoutTimeout if it needs longer.`;
    throw new HawserError("CHECKOUT_TRANSIENT", message, { cause: error });
  } finally {
    for (const cancel of cancels) cancel();
  }
}
