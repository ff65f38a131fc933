// Works out an attempt's true state, without changing anything. A record is out of date if its owner or folder is gone.
import { isGone } from "../../git/registration.js";
import { judgeOwner, type OwnerView, ownerLiveness, viewOwner } from "../../process/liveness.js";
import { withoutVerdict } from "./check/script.js";
import { currentCheck } from "./check/staleness.js";
import { type AttemptRecord, isActive, publicPart, WITHOUT_WORKTREE } from "./record.js";
import { AttemptStore, StoredAttempt } from "./store.js";
import type { Attempt, Reason } from "./types.js";

export const MISSING_FOLDER: Reason = { kind: "missing", message: "the worktree's folder is missing" };

/** For each active state: the kind of reason that the owner's death gives, and the words for that moment. */
const INTERRUPTIONS: Record<string, [Reason["kind"], string]> = {
  queued: ["incomplete", "while the attempt was queued"],
  creating: ["incomplete", "while the worktree was being made"],
  preparing: ["unprepared", "during set-up"],
  running: ["interrupted", "while the agent ran"],
  checking: ["interrupted", "after the agent had ended"],
  removing: ["incomplete", "while the worktree, which held no work, was being removed"],
  discarding: ["incomplete", "while the attempt was being discarded"],
};

export interface AttemptView extends Pick<Attempt, "id" | "agent" | "state" | "prompt" | "branch" | "worktree"> {
  ageMs: number;
  /** The process that works on the attempt, or `null` if the worktree is only kept. */
  owner: OwnerView | null;
}

export async function statusOf(attempt: StoredAttempt): Promise<Attempt> {
  const { record, store } = attempt;
  const recorded = publicPart(record);
  const withReason = (reason: Reason) => ({ ...recorded, reasons: [reason, ...recorded.reasons] });
  if (record.state === "kept") {
    if (await isGone(record.worktree)) return { ...withReason(MISSING_FOLDER), state: "lost" };
    if (await isGone(record.gitDir)) return withReason(missingRepository(record));
  }
  if (!isActive(record.state)) return { ...recorded, check: await currentCheck(attempt) };
  const owner = await judgeOwner(record.owner, store.home);
  if (owner.is === "alive") return recorded;
  // The owner may have finished and exited since the record was read.
  if (!(await attempt.isCurrent())) return statusOf(await store.find(record.id));
  if (owner.is === "gone") {
    const check = await currentCheck(attempt);
    return { ...recorded, check, state: "interrupted", ...afterOwnerDied(record) };
  }
  return withReason({ kind: "unknown", message: `could not tell whether the attempt is still running: ${owner.why}` });
}

export function afterOwnerDied({
  state,
  answer,
  error,
  check,
}: AttemptRecord): Pick<AttemptRecord, "reasons" | "error"> & Partial<Pick<Attempt, "check">> {
  const [kind = "incomplete", when] = INTERRUPTIONS[state] ?? [];
  const unanswered = answer === null ? { code: "OWNER_DIED", message: `The attempt's owner died ${when}.` } : null;
  const unchecked = check?.problem?.kind === "pending" && {
    check: withoutVerdict(check.script, "error", "the attempt's owner died first"),
  };
  return { reasons: [{ kind, message: `its owner died ${when}` }], error: error ?? unanswered, ...unchecked };
}

export function missingRepository({ id, gitDir }: AttemptRecord): Reason {
  const message = `its repository, ${gitDir}, is gone. Put that back, or copy the files that you need and then run: hawser agent discard --force ${id}`;
  return { kind: "missing", message };
}

/** Lists the attempts that `hawser ps` shows: those that are active, and those whose worktree is kept. */
export async function viewAttempts(home: string): Promise<AttemptView[]> {
  const attempts = await (await AttemptStore.open(home)).list(WITHOUT_WORKTREE);
  return Promise.all(attempts.filter((attempt) => attempt instanceof StoredAttempt).map(viewOf));
}

async function viewOf(attempt: StoredAttempt): Promise<AttemptView> {
  const { record, store } = attempt;
  const { id, agent, state, prompt, branch, worktree, createdAt } = await statusOf(attempt);
  const isOwned = isActive(state) || state === "interrupted";
  const owner = isOwned ? viewOwner(record.owner, await ownerLiveness(record.owner, store.home)) : null;
  return { id, agent, state, prompt, branch, worktree, ageMs: Math.max(Date.now() - Date.parse(createdAt), 0), owner };
}
