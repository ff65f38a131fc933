// Saves the earlier version of the config, of a hook or of another shared file that has lost content since the backup.
import { promises as fs } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Warning } from "../../core/errors.js";
import { type ByteString, bytesOf, countedList } from "../../files/names.js";
import { Git } from "../git.js";
import { refuseLinks } from "../sandbox/plain-file.js";
import { readSharedFiles, type SharedState } from "./backup.js";

/** Git and its tools add these config keys in ordinary work, so a new one is not worth a warning. */
const ROUTINE_KEYS = /^(branch\.|submodule\.|lfs\.|extensions\.worktreeconfig$|core\.repositoryformatversion$)/;
/** Attempts themselves change these settings, so they are never compared. */
const ATTEMPT_SETTINGS = /^(branch\.hawser-|core\.repositoryformatversion\n)/;

/** Writes the earlier versions into `folder`. This works even if the config is now too broken for git to run. */
export async function saveLostFiles(gitDir: string, backup: SharedState, folder: string): Promise<Warning[]> {
  const earlier = new Map(backup.files);
  const current = new Map(await readSharedFiles(gitDir));
  const warnings: Warning[] = [];
  function warnOfGain(subject: string, noun: string, names: ByteString[]): void {
    const message = `While the attempt ran, ${subject} gained ${countedList(noun, names)}. Your own checkout is affected too.`;
    if (names.length > 0) warnings.push({ code: "SHARED_STATE_CHANGED", message });
  }
  const newHooks = [...current.keys()].filter((path) => path.startsWith("hooks/") && !earlier.has(path));
  warnOfGain("the repository", "hook(s)", newHooks);
  for (const [path, before] of earlier) {
    const after = current.get(path);
    if (after === before || (path.startsWith("info/") && after?.startsWith(before))) continue;
    let loss = after === undefined ? "was deleted" : "was changed";
    const settings = path === "config" && after !== undefined ? await compareSettings(before, after) : undefined;
    if (settings) {
      warnOfGain("the repository's config", "setting(s)", settings.gained);
      if (settings.lost.length === 0) continue;
      loss = `lost or changed ${countedList("setting(s)", settings.lost)}`;
    }
    const copy = join(folder, path);
    refuseLinks(gitDir, [relative(gitDir, copy)]);
    await fs.mkdir(dirname(copy), { recursive: true });
    await fs.writeFile(copy, bytesOf(before), { mode: 0o600 });
    const message = `While the attempt ran, the repository's ${path} ${loss}. The old version is saved at ${copy}`;
    warnings.push({ code: "SHARED_STATE_SAVED", message });
  }
  return warnings;
}

/** Returns only keys, because a value may hold credentials. Returns `undefined` if git cannot parse either config. */
async function compareSettings(before: ByteString, after: ByteString) {
  const [old, current] = await Promise.all([settingsIn(before), settingsIn(after)]);
  if (!old || !current) return undefined;
  const keysOnlyIn = (these: ByteString[], others: ByteString[]) => {
    const keys = these.filter((setting) => !others.includes(setting)).map((setting) => setting.replace(/\n.*/s, ""));
    // A key may hold a URL with a password.
    return [...new Set(keys.map((key) => key.replace(/\/\/[^/]*@/, "//")))];
  };
  const lost = keysOnlyIn(old, current);
  return { lost, gained: keysOnlyIn(current, old).filter((key) => !lost.includes(key) && !ROUTINE_KEYS.test(key)) };
}

/** Returns each setting as its key, a newline and its value. */
async function settingsIn(config: ByteString): Promise<ByteString[] | undefined> {
  const { code, stdout } = await new Git("/", { stdin: bytesOf(config) }).try("config", "-z", "--list", "--file=-");
  return code === 0 ? stdout.split("\0").filter((setting) => setting && !ATTEMPT_SETTINGS.test(setting)) : undefined;
}
