import { describeLease } from "../core/cancelled.js";
import { HawserError } from "../core/errors.js";
import { stateFolder } from "../core/state.js";
import { type Reconciled, reconcileLeases } from "../leases/reconcile.js";
import { clean } from "../output/clean.js";
import { findEndpoint } from "../sql/remote/endpoint.js";
import { cancellerFor, revive } from "../sql/remote/kinds.js";
import { findTarget } from "../sql/target.js";
import { describeFlags, HELP_FLAG, parseFlags, usageError } from "./flags.js";
import type { Interrupts } from "./interrupts.js";
import { printJson, write } from "./terminal.js";

const EXIT_UNCONFIRMED = 1;

const FLAGS = {
  db: { value: "URL|NAME", multiple: true, help: "credentials for this server's leases; can be repeated" },
  config: { value: "FILE", help: "where the names given to --db are" },
  forget: { value: "ID", multiple: true, help: "drop this lease's record, and cancel nothing of it" },
  "dry-run": { help: "say what would be done" },
  json: { help: "print it as JSON" },
  help: HELP_FLAG,
} as const;

const HELP = `Usage: hawser reconcile [FLAGS]

Cancels the remote work that is on record and that no supervisor holds: after
a crash that took the supervisor too, or after a cancel that went unconfirmed.

Flags:
${describeFlags(FLAGS)}
Exit code: 0 nothing is left unconfirmed; 1 something is; 125 hawser failed.
`;

export async function reconcileCommand(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands, rest = [] } = parseFlags("reconcile", args, FLAGS);
  if (values.help) return write("stdout", HELP).then(() => 0);
  process.title = "hawser reconcile";
  if (operands.length + rest.length > 0) throw usageError("It takes only flags. See: hawser reconcile --help");

  const offered = await Promise.all(
    (values.db ?? []).map(async (db) => findEndpoint(await findTarget(db, values.config))),
  );
  const reconciling = reconcileLeases(stateFolder(), {
    dryRun: values["dry-run"] === true,
    forget: values.forget ?? [],
    revive: (work) => revive(work, offered),
    cancellerFor,
  });
  const leases = await Promise.race([reconciling, interrupts.first]);
  if (!leases) throw new HawserError("ABORTED", "Interrupted. What is not confirmed stays on record.");

  if (values.json) await printJson({ leases });
  else await write("stdout", `${clean(leases.map(sentence).join("\n")) || "Nothing to reconcile."}\n`);
  return leases.some(({ action }) => action === "unconfirmed") ? EXIT_UNCONFIRMED : 0;
}

function sentence(lease: Reconciled): string {
  const named = `${lease.id} (${lease.work})`;
  if (lease.action === "left") return `Left ${named}: ${lease.reason}.`;
  if (lease.action === "would cancel") return `Would cancel ${named}.`;
  if (lease.action === "would forget") return `Would forget ${named}.`;
  if (lease.action === "forgotten") return `Forgot ${named}.`;
  const earlier = lease.earlierReason ? `\n  Before that, ${lease.earlierReason}` : "";
  return `${describeLease(lease, "")}${earlier}`;
}
