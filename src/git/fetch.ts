import { debug } from "../core/debug.js";
import * as is from "../core/rules.js";
import { textOf } from "../files/names.js";
import type { Git } from "./git.js";
import type { GitRemote, GitRemoteResult } from "./remote.js";

export const FETCH = ["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"];
/** This ref keeps git from collecting the fetched commit, whatever a pipeline's step does to HEAD. */
export const PINNED_REF = "refs/hawser/pinned";

/** Returns the commit that `ref` now stands for in the git remote. */
export async function resolveRef(git: Git, remote: GitRemote, ref: string): Promise<string> {
  if (remote.isLocal) {
    await remote.output(git, "ls-remote", remote.url, "HEAD");
    const found = await remote.tryInside(git, "rev-parse", "-q", "--verify", "--end-of-options", `${ref}^{commit}`);
    if (found.code === 0) return found.stdout.trim();
    if (found.code) throw remote.permanentError(`it has no commit or ref "${ref}".`);
    throw await remote.errorFor(git, found);
  }
  if (is.commit.accepts(ref.toLowerCase())) return ref.toLowerCase();
  // The names are in git's own order of preference. Git lists the commit of an annotated tag as NAME^{}.
  const names = [ref, `refs/${ref}`, `refs/tags/${ref}`, `refs/heads/${ref}`].flatMap((name) => [`${name}^{}`, name]);
  const listed = textOf(await remote.output(git, "ls-remote", remote.url, ...names));
  const commits = new Map(listed.split("\n").map((line) => line.split("\t").reverse() as [string, string]));
  const commit = names.map((name) => commits.get(name)).find(Boolean);
  if (commit) return commit;
  const hint = /^[0-9a-f]{4,}$/i.test(ref) ? " To name a commit on a server, give its full id." : "";
  throw remote.permanentError(`it has no branch or tag "${ref}".${hint}`);
}

/** Fetches a commit to `PINNED_REF`. The commit counts as missing only if the server answers and every way fails. */
export async function fetchCommit(git: Git, remote: GitRemote, commit: string, depth?: number): Promise<void> {
  const isUnreachable = ({ code, status = 0 }: GitRemoteResult) => !code || status >= 400;
  const fetchById = [...FETCH, ...(depth ? [`--depth=${depth}`] : []), remote.url, `+${commit}:${PINNED_REF}`];
  const first = await remote.try(git, ...fetchById);
  if (first.code === 0) return;
  if (isUnreachable(first)) throw await remote.errorFor(git, first);

  // Some servers send a commit only as part of a branch or a tag.
  debug("the git remote did not send a commit by its id, so all refs are fetched", { commit });
  await remote.output(git, ...FETCH, "--tags", remote.url, "+refs/heads/*:refs/remotes/origin/*");
  if (await git.resolveCommit(commit)) {
    await git.output("update-ref", PINNED_REF, commit);
    return;
  }
  const second = await remote.try(git, ...fetchById);
  if (second.code === 0) return;
  const mayExist = isUnreachable(second) || (await remote.output(git, "ls-remote", remote.url)).includes(commit);
  throw mayExist ? await remote.errorFor(git, second) : remote.permanentError(`it has no commit ${commit}.`);
}
