// Removes the folders and sockets of dead owners, and the records of kept trees that have ended.
import { promises as fs } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { errnoOf, ignoreErrno, messageOf } from "../core/errors.js";
import { isHere, isOfStateFolder, parseOwner } from "../core/identity.js";
import { removeFolder } from "../core/remove.js";
import { HANDED_OVER } from "../process/hand-over.js";
import { type Fate, howToAssumeDead, judgeOwner } from "../process/liveness.js";
import { NOTES_SUFFIX } from "../process/portable/stop-note.js";
import { serviceAddresses } from "../process/service/socket.js";
import { namesIn } from "../process/survey/entries.js";
import { type KeptRecord, readKeptRecords } from "../process/survey/records.js";
import { type Survey, survey } from "../process/survey/survey.js";
import { type ItemPlan, leave, leftItem, type OwnedItem, type OwnedKind } from "./kind.js";
import { removeSandboxLinks } from "./sandbox-links.js";

const VERBS = { removed: "Removed", "would remove": "Would remove", left: "Left", failed: "Could not remove" };

type Removal = { action: keyof typeof VERBS; reason: string };

export const files: OwnedKind<{ path: string }, Removal> = {
  key: "files",
  title: "Folders",

  async *list({ home }) {
    const items: OwnedItem<{ path: string }, Removal>[] = [];
    const orReport = <T>(path: string, listing: Promise<T[]>) =>
      listing.catch((error: unknown): T[] => {
        items.push(leftItem({ path }, messageOf(error)));
        return [];
      });
    const owners = join(home, "owners");
    const socket = serviceAddresses("").watchdog;
    const owned = [
      ...(await orReport(owners, namesIn(owners))).map((owner) => ({ path: join(owners, owner), owner })),
      ...(await orReport(tmpdir(), sharedEntries(tmpdir(), "hawser-", home))),
      ...(await orReport(dirname(socket), sharedEntries(dirname(socket), basename(socket), home))),
    ];
    const records = await orReport(join(home, HANDED_OVER), readKeptRecords(home));
    // The survey comes after the listing, so that the process that made an entry is either seen or dead.
    const found = await survey(home);
    for (const { path, owner } of owned) {
      const status = await judgeOwner(owner, home, found.living);
      items.push({ subject: { path }, plan: () => planOwned(path, owner, status, found), onError });
    }
    for (const record of records) {
      const status = await judgeOwner(record.marker, home, found.living);
      items.push({ subject: { path: record.path }, plan: () => planRecord(record, status, found), onError });
    }
    yield items;
  },

  describe: ({ action, path, reason }) => `${VERBS[action]} ${path}: ${reason}.`,
};

/** Lists the entries of a folder that all users share, but only those named for an owner of this state folder. */
async function sharedEntries(folder: string, prefix: string, home: string) {
  const names = (await fs.readdir(folder).catch(ignoreErrno("ENOENT"))) ?? [];
  return names.flatMap((name) => {
    const owner = name.slice(prefix.length, name.endsWith(NOTES_SUFFIX) ? -NOTES_SUFFIX.length : undefined);
    return name.startsWith(prefix) && isOfStateFolder(owner, home) ? [{ path: join(folder, name), owner }] : [];
  });
}

function planOwned(path: string, owner: string, status: Fate, { guarded }: Survey) {
  if (parseOwner(owner)?.id !== owner) return leave("its name is not that of an owner");
  if (status.is === "alive") return undefined;
  if (status.is === "unknown") return leave(status.why);
  return guarded.has(owner) ? leave("its launcher or watchdog will remove it") : planRemoval(path, status.how);
}

/** A record lasts as long as its kept processes do, whether or not their owner is alive. */
function planRecord({ path, marker, processes, fault }: KeptRecord, status: Fate, found: Survey) {
  if (status.is === "unknown") return leave(status.why);
  if (status.is === "gone" && status.earlierBoot) return planRemoval(path, status.how);
  if (fault) return leave(fault);
  if (found.trees.some((tree) => tree.marker === marker)) return undefined;
  // The processes of another container cannot be seen from here.
  if (status.is === "alive" && !isHere(status.owner)) return undefined;
  if (status.is === "gone" && !isHere(status.owner) && !status.assumed) {
    return leave(`its processes may still run in another container (${howToAssumeDead(status.owner)})`);
  }
  const reused = isHere(status.owner) && processes.find(({ pid }) => found.living.has(pid));
  return planRemoval(path, `its processes are gone${reused ? `, and another has pid ${reused.pid} now` : ""}`);
}

async function planRemoval(path: string, reason: string): Promise<ItemPlan<Removal>> {
  const stat = await fs.lstat(path);
  if (stat.isSymbolicLink()) return leave("it is a symbolic link");
  if (stat.uid !== process.geteuid?.()) return leave("it belongs to another user");
  return {
    outcome: { action: "would remove", reason },
    async cleanUp() {
      if (stat.isDirectory()) await removeSandboxLinks(path);
      await removeFolder(path);
      return { action: "removed", reason };
    },
  };
}

/** A path that is missing was removed by another reconcile. */
function onError(error: unknown): Removal | undefined {
  return errnoOf(error) === "ENOENT" ? undefined : { action: "failed", reason: messageOf(error) };
}
