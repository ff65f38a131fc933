// Each landing has a folder in the state folder, which no sandbox can write. The journal in it says what another
// process must finish, roll back or remove if the landing's owner dies.
import { promises as fs } from "node:fs";
import { basename, join } from "node:path";
import { HawserError, ignoreErrno } from "../../core/errors.js";
import { jobIdOf } from "../../core/identity.js";
import * as is from "../../core/rules.js";
import { parseRecord } from "../../core/validate.js";
import { Worktree } from "../../git/worktree.js";
import type { SandboxOptions } from "../../sandbox/types.js";
import type { InspectedPath } from "./collisions.js";
import type { UserCheckout } from "./target.js";

export const LANDINGS = "landings";
const FILE = "journal.json";

/** `newStamp` is the stamp of the file that the landing puts at the path, and is empty if there is none. */
export interface SwappedPath extends InspectedPath {
  newStamp: string;
}

export interface LastStep {
  branch: string;
  previous: string;
  commit: string;
  checkout?: UserCheckout | undefined;
  /** This is empty until the checkout's files begin to change. */
  paths: SwappedPath[];
  /** The time at which git was asked to move the branch. */
  movingAtMs?: number | undefined;
}

interface JournalRecord {
  version: 1;
  attempt: string;
  gitDir: string;
  sandbox?: SandboxOptions | undefined;
  step?: LastStep | undefined;
}

const FIELDS: is.Fields<JournalRecord> = {
  version: is.among([1]),
  attempt: is.string,
  gitDir: is.absolutePath,
  sandbox: is.optional(is.object),
  step: is.optional(
    is.having({ branch: is.string, previous: is.commit, commit: is.commit, paths: is.listOf(is.object) }),
  ),
};

export class LandJournal {
  /** The folder's name is a marker of the landing's owner. */
  readonly folder: string;
  /** A name for this landing's files in other folders. */
  readonly name: string;
  /** The worktree in which the work is merged and checked. */
  readonly trial: Worktree;
  record: JournalRecord;
  /** Whether the last step could be neither finished nor rolled back, so that the journal must stay. */
  isUnsettled = false;

  /** Returns `undefined` if the owner died before it wrote the journal, and so before it did anything. */
  static async read(folder: string): Promise<LandJournal | undefined> {
    const text = await fs.readFile(join(folder, FILE), "utf8").catch(ignoreErrno("ENOENT"));
    if (text === undefined) return undefined;
    const record = parseRecord(text, FIELDS);
    if (typeof record !== "string") return new LandJournal(folder, record);
    throw new HawserError("RECORD_INVALID", `The journal of the landing in ${folder} is invalid: ${record}.`);
  }

  constructor(folder: string, record: JournalRecord) {
    this.folder = folder;
    this.name = `hawser-land-${jobIdOf(basename(folder))}`;
    this.record = record;
    this.trial = new Worktree(record.gitDir, join(folder, this.name), record.sandbox);
  }

  async write(step: LastStep | undefined): Promise<void> {
    const record = { ...this.record, step };
    const draft = join(this.folder, `${FILE}.new`);
    await fs.writeFile(draft, JSON.stringify(record), { mode: 0o600, flush: true });
    await fs.rename(draft, join(this.folder, FILE));
    this.record = record;
  }
}
