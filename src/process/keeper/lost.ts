import { polling, TIMED_OUT, within } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { ownerId, type ProcessIdentity } from "../../core/identity.js";
import { type TreeRequest, unconfirmed } from "../backend.js";
import { POLICY } from "../policy.js";
import { Sweep, type Swept } from "../sweep.js";
import { processTable } from "../table.js";
import type { Connection } from "./connection.js";
import { decodeWaitStatus, keeperLost, launcherLost } from "./messages.js";

/** Beyond the bounds that a keeper or launcher holds itself. */
export const SLACK_MS = 2000;
const LOOK_PAUSE_MS = 20;
const WAKE_PAUSE_MS = 250;

/** Sees to the end of a tree whose keeper went without a report. Never rejects. */
export async function stopLostTree(
  connection: Connection,
  request: TreeRequest,
  root: ProcessIdentity | undefined,
): Promise<Swept> {
  const waitMs = request.graceMs + POLICY.killWaitMs + SLACK_MS;
  // A stopped launcher stops no tree, and the keeper that would have woken it is gone.
  const wake = () => connection.launcher.signal("SIGCONT");
  const waking = setInterval(wake, WAKE_PAUSE_MS);
  wake();
  const swept = await within(waitMs, connection.swept).finally(() => clearInterval(waking));
  if (swept && swept !== TIMED_OUT) {
    const end = decodeWaitStatus(swept.status);
    const lost = keeperLost(end.kind === "signal" ? `was killed by ${end.signal}` : `failed with code ${end.code}`);
    const warnings = swept.empty ? [lost] : [lost, unconfirmed("SIGKILL did not end them")];
    return { survivors: swept.survivors, warnings };
  }
  const emptied = !swept && connection.isCutOff && (await keeperEmptiesTree(connection, request.marker, waitMs));
  const { survivors, warnings } = await new Sweep({ marker: request.marker, root }).stop(request.graceMs);
  if (emptied) return { survivors, warnings: [launcherLost(), ...warnings] };
  const doubt = unconfirmed("with no subreaper left, one that left its session and cleared its environment is missed");
  return {
    survivors,
    warnings: [
      keeperLost(swept ? "was killed, and the launcher did not report in time" : "was lost together with the launcher"),
      ...warnings,
      doubt,
    ],
  };
}

/** A keeper that has lost its launcher stops its tree, and then clears its label. Resolves to whether that was seen. */
async function keeperEmptiesTree({ keeperPid = 0 }: Connection, marker: string, waitMs: number): Promise<boolean> {
  try {
    for await (const _ of polling(waitMs, LOOK_PAUSE_MS)) {
      const label = (await processTable.labels([keeperPid])).get(keeperPid);
      if (label?.guards !== ownerId()) return false;
      if (label.keeps?.marker !== marker) return true;
    }
  } catch (error) {
    debug("could not read a keeper's label", { error });
  }
  return false;
}
