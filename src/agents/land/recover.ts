// Ends a landing. Its owner does that, or after the owner's death its guardian, the next landing or `hawser reconcile`.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { ignoreErrno } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import { bestEffort } from "../../core/settle.js";
import { lockedOwnerId } from "../../ledger/owners.js";
import { claimsOf } from "../../process/claims.js";
import { takeTurn } from "../../process/turns.js";
import { AttemptStore } from "../attempts/store.js";
import { LANDINGS, LandJournal } from "./journal.js";
import { settleLastStep } from "./last-step.js";
import { removeTrial } from "./trial.js";

const RECOVERY_TURN = "landings-turn";
const RECOVERY_WAIT_MS = 60_000;

/** Lists the landings that have not ended, by the markers of their owners. */
export async function openLandings(home: string): Promise<string[]> {
  return (await fs.readdir(join(home, LANDINGS)).catch(ignoreErrno("ENOENT"))) ?? [];
}

/** Leaves the repository in its old state or its new one, and returns whether the work has landed. */
export async function settleLanding(home: string, journal: LandJournal): Promise<boolean> {
  const { step, attempt: id } = journal.record;
  const hasLanded = await settleLastStep(journal);
  if (step && hasLanded) {
    const landed = { branch: step.branch, commit: step.commit, at: new Date().toISOString() };
    const record = async () => (await (await AttemptStore.open(home)).find(id)).update({ landed });
    await bestEffort("record a landing", record(), "LEDGER_FAILED");
  }
  if (step) await bestEffort("update a landing's journal", journal.write(undefined));
  return hasLanded;
}

export async function removeLanding(journal: LandJournal): Promise<void> {
  await removeTrial(journal);
  await removeFolder(journal.folder);
}

/** The landing's owner must be dead, with no process left. Returns `undefined` if another process has recovered it. */
export async function recoverLanding(home: string, marker: string): Promise<"finished" | "rolled back" | undefined> {
  await lockedOwnerId(home);
  using _turn = await takeTurn(join(home, RECOVERY_TURN), { home, timeoutMs: RECOVERY_WAIT_MS });
  if (!(await openLandings(home)).includes(marker)) return undefined;
  const folder = join(home, LANDINGS, marker);
  const journal = await LandJournal.read(folder);
  const hasLanded = journal !== undefined && (await settleLanding(home, journal));
  await (journal ? removeLanding(journal) : removeFolder(folder));
  return hasLanded ? "finished" : "rolled back";
}

export async function recoverLandings(home: string, markers: readonly string[]): Promise<void> {
  const claims = await claimsOf(home, markers);
  for (const marker of markers.filter((_, at) => claims[at]?.is === "abandoned")) {
    await bestEffort("recover an interrupted landing", recoverLanding(home, marker), "CLEANUP_FAILED");
  }
}
