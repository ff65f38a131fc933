// Saves the work in the workspaces of dead owners, and marks their pipeline runs as interrupted.
import { runIdOf } from "../pipelines/run-folder.js";
import { isUnderWay, RunStore } from "../pipelines/store.js";
import { rescueWorkspaces, type Unrescued } from "../pipelines/workspace/rescue.js";
import { leave, leftItem, type OwnedItem, type OwnedKind } from "./kind.js";

const VERBS = { interrupted: "Cleared", "would interrupt": "Would clear", left: "Left", failed: "Could not clear" };

type Interruption = { action: keyof typeof VERBS; reason: string };

export const runs: OwnedKind<{ id: string }, Interruption> = {
  key: "runs",
  title: "Pipeline runs",

  async *list({ home, claimsOf, skipsHistory }) {
    const store = await RunStore.openIfPresent(home);
    const records =
      (await store?.list(skipsHistory ? ["passed", "failed", "error", "cancelled", "interrupted"] : [])) ?? [];
    yield records.flatMap(({ id, run }) =>
      typeof run === "string" ? leftItem({ id }, `its record is invalid: ${run}`) : [],
    );

    // This covers a Temporal worker's workspaces too, although no record here names their runs.
    let unrescued: Unrescued[] = [];
    yield async () => {
      unrescued = await rescueWorkspaces(home);
    };
    yield unrescued.flatMap(unrescuedItem);

    const active = records.flatMap(({ run }) =>
      typeof run !== "string" && isUnderWay(run) && !run.temporal ? run : [],
    );
    const claims = await claimsOf(active.map(({ owner }) => owner));
    yield active.map((run, index) => ({
      subject: { id: run.id },
      plan() {
        const claim = claims[index];
        if (claim?.is !== "abandoned") return claim?.is === "doubtful" ? leave(claim.why) : undefined;
        return {
          outcome: { action: "would interrupt", reason: claim.how },
          async cleanUp() {
            const changed = await store?.change(run, { state: "interrupted" });
            return changed ? { action: "interrupted", reason: claim.how } : undefined;
          },
        };
      },
    }));
  },

  describe({ action, id, reason }) {
    const next = action === "interrupted" ? ` To go on: hawser pipeline resume ${id}` : "";
    return `${VERBS[action]} the workspaces of run ${id}: ${reason}.${next}`;
  },
};

function unrescuedItem({ runKey, path, reason }: Unrescued): OwnedItem<{ id: string }, Interruption> | [] {
  if (!runKey) return [];
  const outcome = { action: "failed", reason: `${path} has work that could not be saved: ${reason}` } as const;
  return { subject: { id: runIdOf(runKey) }, plan: () => ({ outcome }) };
}
