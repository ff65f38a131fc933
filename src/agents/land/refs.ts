import type { Git } from "../../git/git.js";

const folderOf = (id: string): string => `refs/hawser/land/${id}`;

export function landRefsOf(id: string) {
  return {
    /** This folder has a ref for each landing, named after the commit that landed. */
    landed: `${folderOf(id)}/landed`,
    /** The agent's work as it was before the agent was asked to resolve a conflict. */
    beforeResolve: `${folderOf(id)}/before-resolve`,
  };
}

/** The work from before a conflict stays, because a discard saves only the work that the attempt has now. */
export async function forgetLandings(git: Git, id: string): Promise<void> {
  const commands = await git.lines("for-each-ref", "--format=delete %(refname)", landRefsOf(id).landed);
  if (commands.length > 0) await git.withLines(commands).outputWithRetry("update-ref", "--stdin");
}
