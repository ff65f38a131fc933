import { HawserError } from "../core/errors.js";
import { oneOf } from "../core/validate.js";
import { systemRefusal } from "../platform/system.js";
import { findKeeper, KeeperUnusable } from "../programs/keeper.js";
import type { Backend } from "./backend.js";
import { fallbackWarning, keeperRequired } from "./fallback.js";
import { KeeperBackend } from "./keeper/backend.js";
import { setUpError } from "./start-error.js";

export interface Selection {
  backend: Backend;
  /** Why this one, for `hawser doctor`. */
  reason: string;
}

const selections = new Map<string, Selection | Promise<Selection>>();

/** Returns the selection itself once it is made, so that a command can start within the call to `run`. */
export function selectBackend(): Selection | Promise<Selection> {
  const asked = process.env.HAWSER_CONTAINMENT?.trim().toLowerCase() || undefined;
  const wanted = oneOf("HAWSER_CONTAINMENT", asked, ["auto", "keeper", "portable"]);
  let selection = selections.get(wanted);
  if (!selection) {
    selection = choose(wanted);
    selections.set(wanted, selection);
    selection.then(
      (made) => selections.set(wanted, made),
      () => selections.delete(wanted),
    );
  }
  return selection;
}

export function insistOnKeeper({ backend, reason }: Selection): void {
  if (backend.name !== "keeper") throw keeperRequired(reason);
}

async function choose(wanted: "auto" | "keeper" | "portable"): Promise<Selection> {
  const refusal = systemRefusal();
  if (refusal) throw new HawserError("UNSUPPORTED_PLATFORM", refusal);
  if (wanted === "portable") return { backend: await portable(), reason: "HAWSER_CONTAINMENT is portable" };
  try {
    const keeperPath = await findKeeper();
    return { backend: await KeeperBackend.start(keeperPath), reason: `${keeperPath()} runs here` };
  } catch (error) {
    if (!(error instanceof KeeperUnusable)) throw setUpError(error);
    const reason = error.message;
    if (wanted === "auto") return { backend: { ...(await portable()), fallback: fallbackWarning(reason) }, reason };
    throw new HawserError("SPAWN_FAILED", `HAWSER_CONTAINMENT is keeper, but ${reason}.`, { cause: error });
  }
}

async function portable(): Promise<Backend> {
  return (await import("./portable/backend.js")).portableBackend;
}
