// Tells whether a worktree is on the disk and in git's list. "Could not tell" is an answer of its own, never a "no".
import { promises as fs } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { errnoOf, ignoreErrno, messageOf } from "../core/errors.js";
import { textOf } from "../files/names.js";
import type { Git } from "./git.js";

/** Whether a repository lists a worktree at some path. */
export type Registration =
  | {
      /** Git lists the worktree, whether or not its folder exists. */
      is: "yes";
      /** The worktree's path, as git spells it. */
      path: string;
      /** Whether `git worktree lock` protects the worktree from removal. */
      locked: boolean;
    }
  | {
      /** Git lists no worktree at the path. */
      is: "no";
    }
  | {
      /** hawser could not tell, so the worktree must not be treated as absent. */
      is: "unknown";
      /** Why hawser could not tell. */
      reason: string;
    };

type Presence = { is: "yes" } | { is: "no" } | { is: "unknown"; reason: string };

export async function registration(git: Git, path: string): Promise<Registration> {
  try {
    const [wanted, listed] = await Promise.all([resolveLinks(path), listWorktrees(git)]);
    const exact = listed.find((entry) => entry.path === wanted);
    if (exact) return { is: "yes", ...exact };
    // Git resolved each path when it made the worktree, and a parent folder may have become a link since then.
    const failures: unknown[] = [];
    for (const entry of listed) {
      const resolved = await resolveLinks(entry.path).catch((error: unknown) => void failures.push(error));
      if (resolved === wanted) return { is: "yes", ...entry };
    }
    return failures.length > 0 ? { is: "unknown", reason: messageOf(failures[0]) } : { is: "no" };
  } catch (error) {
    return { is: "unknown", reason: messageOf(error) };
  }
}

export async function listWorktrees(git: Git): Promise<{ path: string; locked: boolean }[]> {
  const records = textOf(await git.outputWithRetry("worktree", "list", "--porcelain", "-z")).split("\0\0");
  return records.slice(0, -1).map((record) => {
    const [first = "", ...fields] = record.split("\0");
    return { path: first.slice("worktree ".length), locked: fields.some((field) => /^locked( |$)/.test(field)) };
  });
}

/** Tells whether a folder is at `path`. A link counts as unknown, because it leads to a folder that is not hawser's. */
export async function presence(path: string): Promise<Presence> {
  try {
    const stat = await fs.lstat(path).catch(ignoreErrno("ENOENT"));
    if (stat) return stat.isDirectory() ? { is: "yes" } : { is: "unknown", reason: `${path} is not a folder` };
    await resolveLinks(path);
    return { is: "no" };
  } catch (error) {
    return { is: "unknown", reason: messageOf(error) };
  }
}

/** Returns true only if it is certain that nothing is at `path`. */
export async function isGone(path: string): Promise<boolean> {
  return (await presence(path)).is === "no";
}

/** Works like `realpath`, but `path` need not exist. Throws for a dangling link, as to a disk that is not mounted. */
async function resolveLinks(path: string): Promise<string> {
  try {
    return await fs.realpath(path);
  } catch (error) {
    if (errnoOf(error) !== "ENOENT" || (!isAbsolute(path) && dirname(path) === path)) throw error;
    if (await fs.lstat(path).catch(() => undefined)) throw new Error(`${path} is a link whose target is missing`);
    return join(await resolveLinks(dirname(path)), basename(path));
  }
}
