// Landings in one repository take turns. The turn is in the git folder, because their state folders may differ.
import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { errnoOf, HawserError, messageOf } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import { refuseLinks } from "../../git/sandbox/plain-file.js";
import { lockedOwnerId } from "../../ledger/owners.js";
import { takeTurn } from "../../process/turns.js";
import type { LandPlan } from "./plan.js";
import { notLanded } from "./refusal.js";
import { throwIfAborted } from "./trial.js";

const TURN = "hawser/land-turn";

export async function takeLandingTurn(home: string, gitDir: string, branch: string, plan: LandPlan) {
  const { waitMs, signal, emit } = plan;
  const folder = join(gitDir, TURN);
  if (!existsSync(gitDir)) throw new HawserError("ATTEMPT_ENDED", `The attempt's repository, ${gitDir}, is gone.`);
  refuseLinks(gitDir, [TURN]);
  await lockedOwnerId(home);
  const take = (timeoutMs: number) => takeTurn(folder, { home, timeoutMs, signal });
  try {
    const turn = await take(0).catch(async (error: unknown) => {
      if (errnoOf(error) !== "EBUSY") throw error;
      await emit({ type: "land", stage: "wait", branch });
      return take(waitMs);
    });
    return {
      async [Symbol.asyncDispose]() {
        turn[Symbol.dispose]();
        await bestEffort("remove the folder of a turn", fs.rmdir(folder));
      },
    };
  } catch (error) {
    throwIfAborted(signal);
    if (errnoOf(error) !== "EBUSY") throw error;
    const problem = `another landing is at work in the repository: ${messageOf(error)}. Land again, or wait longer (--wait, waitMs).`;
    throw notLanded("LAND_REFUSED", problem, { errno: "EBUSY" });
  }
}
