import ms from "ms";
import { onAbort } from "../../core/abort.js";
import { setDeadline } from "../../core/deadline.js";
import { HawserError } from "../../core/errors.js";
import { fetchCommit } from "../../git/fetch.js";
import { type Git, type Raw, textOf } from "../../git/git.js";
import { objectFormat } from "../../git/repository.js";
import { redactText } from "../../output/redact.js";
import type { Context } from "../context.js";

/** Gives an empty folder a `.git` with the commit as its HEAD and index. It writes no files of the commit's. */
export async function fetchInto(git: Git, commit: string, context: Context): Promise<void> {
  const { access, source } = context;
  await git.output("init", "--quiet", objectFormat(commit));
  await git.output("config", "remote.origin.url", access.repo.url);
  await git.output("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
  if (access.repo.isLocal) await git.output("config", "remote.origin.pushurl", "/dev/null/no-push-to-your-checkout");
  await fetchCommit(git, access.repo, commit, source.depth);
  await refuseLeak(git, context);
  if (!(await git.commit(commit))) throw access.repo.permanent(`${commit} is not a commit.`);
  await git.output("update-ref", "--no-deref", "HEAD", commit);
  await git.output("read-tree", commit);
}

/** Lets a step's own git see the files as a checkout has them, with those that earlier steps added as ones to track. */
export async function refreshIndex(git: Git, added: Raw[]): Promise<void> {
  if (added.length > 0) {
    const paths = ["--pathspec-from-file=-", "--pathspec-file-nul"];
    await git
      .with({ env: { GIT_LITERAL_PATHSPECS: "1" } })
      .fed(added)
      .output("add", "--intent-to-add", "--force", ...paths);
  }
  await git.output("update-index", "-q", "--refresh");
}

/** Every step can read git's config, in which remote URLs are too. */
async function refuseLeak(git: Git, { access, warn }: Context): Promise<void> {
  const { secrets } = access;
  if (secrets.length === 0) return;
  const fields = (await git.fields("config", "--list", "--show-origin", "-z")).map(textOf);
  const at = fields.findIndex((field) => secrets.some((secret) => field.includes(secret)));
  if (at < 0) return;
  const place = redactText(`${fields[at]?.split("\n")[0]}, from ${fields[at - 1]}`, secrets);
  warn({ code: "TOKEN_LEAKED", message: `The token was found in git's config (${place}). Revoke it.` });
  throw new HawserError("CHECKOUT_TRANSIENT", "The checkout held the token, and was thrown away.");
}

/** Fails as `CHECKOUT_TRANSIENT` once all of its commands together have used up the budget. */
export async function withinBudget<T>(context: Context, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { signal, source } = context;
  const budget = new AbortController();
  const cancels = [setDeadline(source.checkoutTimeoutMs, () => budget.abort()), onAbort(signal, () => budget.abort())];
  if (signal.aborted) budget.abort();
  try {
    return await work(budget.signal);
  } catch (error) {
    if (signal.aborted || !budget.signal.aborted) throw error;
    const message = `The checkout of ${source.repo} took more than ${ms(source.checkoutTimeoutMs)} (checkoutTimeout).`;
    throw new HawserError("CHECKOUT_TRANSIENT", message, { cause: error });
  } finally {
    for (const cancel of cancels) cancel();
  }
}
