// Finishes or rolls back the landings whose owner died together with its guardian.
import { join } from "node:path";
import { LANDINGS, LandJournal } from "../agents/land/journal.js";
import { openLandings, recoverLanding } from "../agents/land/recover.js";
import { type ItemPlan, leave, type OwnedKind } from "./kind.js";

/** `id` is that of the attempt. It is null if the landing's journal is missing or invalid. */
type Subject = { id: string | null; path: string };
type Recovery = { action: "finished" | "rolled back" | "would recover" };

export const landings: OwnedKind<Subject, Recovery> = {
  key: "landings",
  isOptional: true,
  title: "Landings",

  async *list({ home, claimsOf }) {
    const markers = await openLandings(home);
    const claims = await claimsOf(markers);
    for (const [at, marker] of markers.entries()) {
      const [claim, path] = [claims[at], join(home, LANDINGS, marker)];
      if (!claim || claim.is === "held") continue;
      const id = (await LandJournal.read(path).catch(() => undefined))?.record.attempt ?? null;
      const cleanUp = async () => {
        const action = await recoverLanding(home, marker);
        return action && { action };
      };
      const plan: ItemPlan<Recovery> = { outcome: { action: "would recover" }, cleanUp };
      yield [{ subject: { id, path }, plan: () => (claim.is === "doubtful" ? leave(claim.why) : plan) }];
    }
  },

  describe(entry) {
    const landing = `the interrupted landing ${entry.id ? `of attempt ${entry.id}` : `in ${entry.path}`}`;
    switch (entry.action) {
      case "finished":
        return `Finished ${landing}.`;
      case "rolled back":
        return `Cleaned up after ${landing}. The branch, the index and the files agree.`;
      case "would recover":
        return `Would finish or roll back ${landing}.`;
      default:
        return `Could not finish or roll back ${landing}: ${entry.reason}`;
    }
  },
};
