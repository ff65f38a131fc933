import { promises as fs } from "node:fs";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { parseOwner } from "../../core/identity.js";
import { LOCKS, lockPath } from "../../core/lock.js";
import { privateFolder, stateFolder } from "../../core/state.js";
import { escapeControls } from "../../output/clean.js";
import { hideArgumentsBehind } from "../../platform/title.js";
import { describeOwner, judgeOwner } from "../../process/liveness.js";
import { type ReconcileReport, reconcile as reconcileAll } from "../../reconcile/reconcile.js";
import { findEndpoint } from "../../sql/server/endpoint.js";
import { findTarget } from "../../sql/target.js";
import { exitCodeOfSuccess } from "../exit-codes.js";
import { JSON_FLAG, LEASE_FLAGS, usageError } from "../flags.js";
import { printJson, printLines, say } from "../io/print.js";
import { viewLeases } from "../ps/view.js";
import { subcommand } from "../subcommand.js";

const reconcileCommand = (skipsHistory: boolean) =>
  subcommand({
    name: "reconcile",
    operands: "",
    intro: `Usage: hawser reconcile [FLAGS]

Cleans up after a crash. It stops the processes of dead owners, removes their
folders, cancels the leases that no supervisor holds, and updates the records
of their attempts, pipeline runs and checkpoints. If it cannot prove that an
owner is dead, it leaves that owner's things alone and says why. It also removes
the checkpoints that are past their age or their quota.`,
    flags: {
      db: { value: "URL|NAME", multiple: true, help: "log in with this to cancel the leases on its server" },
      config: LEASE_FLAGS.config,
      forget: { value: "ID", multiple: true, help: "drop this lease's record without cancelling its work" },
      "assume-dead": { value: "OWNER", multiple: true, help: "treat this owner as dead if hawser cannot tell" },
      "dry-run": { help: "say what would be done, and change nothing" },
      json: JSON_FLAG,
    },
    notes: "Exit code: 0 done; 1 something failed or is unconfirmed; 125 hawser failed.",

    async run({ values }, interrupts) {
      hideArgumentsBehind("hawser reconcile");
      const { db = [], forget = [], "assume-dead": assumed = [], "dry-run": dryRun = false } = values;
      const endpoints = await Promise.all(db.map(async (text) => findEndpoint(await findTarget(text, values.config))));
      const home = stateFolder();
      // A mistyped id is refused before anything is changed.
      const recorded = forget.length > 0 ? await viewLeases(home) : [];
      const unknown = forget.find((id) => !recorded.some((lease) => lease.id === id));
      if (unknown !== undefined) throw usageError(`No lease ${unknown} is on record. To list the leases: hawser ps`);
      if (dryRun && assumed.length > 0)
        throw usageError("--assume-dead cannot be used with --dry-run. Remove one of them.");
      await assumeDead(home, assumed);

      const interruption = new FirstCause();
      const message = "Interrupted. Unconfirmed work stays on record. To finish: hawser reconcile";
      void interrupts.first.then(() => interruption.set(new HawserError("ABORTED", message)));
      const report = await reconcileAll({ home, dryRun, forget, endpoints, interruption, skipsHistory });
      await (values.json ? printJson(documentOf(report)) : printText(report));
      return exitCodeOfSuccess(report.complete);
    },
  });

export const reconcile = reconcileCommand(false);
export const reconcileAtStart = reconcileCommand(true);

/** Replaces each owner's lock with an empty file, which marks the owner as dead. If any is alive, none is marked. */
async function assumeDead(home: string, owners: readonly string[]): Promise<void> {
  for (const id of owners) {
    if (parseOwner(id)?.id !== id) {
      throw usageError(`--assume-dead takes an owner's id, as hawser reconcile prints it, and "${id}" is not one.`);
    }
    const status = await judgeOwner(id, home);
    if (status.is === "alive") {
      throw usageError(`The owner ${id} is alive, as ${describeOwner(status.owner)}. Stop it first.`);
    }
  }
  for (const id of owners) {
    debug("owner assumed to be dead", { owner: id });
    await privateFolder(home, LOCKS);
    await fs.rm(lockPath(home, id, "ledger"), { force: true });
    await fs.writeFile(lockPath(home, id, "ledger"), "", { mode: 0o600 });
  }
}

function documentOf({ entries, problems }: ReconcileReport): object {
  const listed = [...entries].filter(([{ isOptional }, list]) => !isOptional || list.length > 0);
  return { ...Object.fromEntries(listed.flatMap(([{ key }, list]) => (key ? [[key, list]] : []))), problems };
}

async function printText({ entries, problems }: ReconcileReport): Promise<void> {
  const linesOf = (foreign: boolean) =>
    [...entries].flatMap(([kind, list]) =>
      list.filter((entry) => (kind.isForeign?.(entry) ?? false) === foreign).flatMap((entry) => kind.describe(entry)),
    );
  const lines = [...linesOf(false), ...problems].map(escapeControls);
  await printLines(lines.length > 0 ? lines : ["Nothing to reconcile."]);
  for (const line of linesOf(true)) say(escapeControls(line));
}
