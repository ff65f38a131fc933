// Records what the commands of dead owners changed, and removes the checkpoints that are past their age or their quota.
import { withStore } from "../checkpoints/checkpoint.js";
import { quotaBytes } from "../checkpoints/limits.js";
import { prune, pruneAllIfDue, usageOf } from "../checkpoints/store/prune.js";
import { RunningCheckpoint } from "../checkpoints/store/running.js";
import { Store } from "../checkpoints/store/store.js";
import { counted } from "../core/words.js";
import { ownerLiveness } from "../process/liveness.js";
import type { OwnedItem, OwnedKind } from "./kind.js";

/** The entry for the pruning has neither field. */
interface Subject {
  id?: string;
  project?: string;
}

type Outcome =
  | { action: "recorded" | "would record" | "unchanged" }
  | { action: "pruned" | "would prune"; count: number; isOverQuota?: boolean };

export const checkpoints: OwnedKind<Subject, Outcome> = {
  key: "checkpoints",
  isOptional: true,
  title: "Checkpoints",

  async *list({ home, skipsHistory }) {
    const stores = Store.all(home);
    for (const store of stores) yield await abandonedIn(store);
    if (stores.length === 0) return;
    if (skipsHistory) yield () => pruneAllIfDue(home, stores);
    else yield [pruning(home)];
  },

  describe(entry) {
    const command = `the interrupted command ${entry.id} in ${entry.project}`;
    switch (entry.action) {
      case "recorded":
        return `Recorded the changes of ${command}. To undo them: hawser undo ${entry.id}`;
      case "would record":
        return `Would record the changes of ${command}.`;
      case "unchanged":
        return `Removed the checkpoint of ${command}, which changed nothing.`;
      case "pruned":
        return `Removed ${counted(entry.count, "old checkpoint")}.`;
      case "would prune":
        return [
          ...(entry.count > 0 ? [`Would remove ${counted(entry.count, "expired checkpoint")}.`] : []),
          ...(entry.isOverQuota ? ["Would remove the oldest checkpoints, until the rest fit their quota."] : []),
        ];
      default:
        return `Could not ${entry.id ? `record the changes of ${command}` : "remove old checkpoints"}: ${entry.reason}`;
    }
  },
};

async function abandonedIn(store: Store): Promise<OwnedItem<Subject, Outcome>[]> {
  const items: OwnedItem<Subject, Outcome>[] = [];
  for (const { id, owner, isGivenUp } of RunningCheckpoint.all(store)) {
    if (!isGivenUp && (await ownerLiveness(owner, store.home)) !== "gone") continue;
    // Taking the store's turn records every abandoned command.
    const cleanUp = () =>
      withStore<Outcome>(store, undefined, async () => ({
        action: store.findRecord(id) ? "recorded" : "unchanged",
      }));
    items.push({
      subject: { id, project: store.project },
      plan: () => ({ outcome: { action: "would record" }, cleanUp }),
    });
  }
  return items;
}

function pruning(home: string): OwnedItem<Subject, Outcome> {
  return {
    subject: {},
    async plan() {
      const count = await prune(home, undefined, { dryRun: true });
      const isOverQuota = usageOf(Store.all(home)) > quotaBytes();
      if (count === 0 && !isOverQuota) return undefined;
      return {
        outcome: { action: "would prune", count, isOverQuota },
        async cleanUp() {
          const removed = await prune(home);
          return removed > 0 ? { action: "pruned", count: removed } : undefined;
        },
      };
    },
  };
}
