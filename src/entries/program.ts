// The entry of hawser's own JavaScript programs, other than the SQL helper. src/programs/command.ts starts them.
import { takeRole } from "../programs/command.js";
import { type Role, sendHandshake } from "../programs/handshake.js";

const ROLES: Record<Exclude<Role, "sql-helper">, () => Promise<{ main(args: string[]): Promise<void> }>> = {
  watchdog: () => import("../process/portable/watchdog-program.js"),
  service: () => import("../process/service/program.js"),
  rescue: () => import("../pipelines/workspace/rescue-program.js"),
  "land-rescue": () => import("../agents/land/rescue-program.js"),
  reconcile: () => import("../cli/reconcile/program.js"),
  attempt: () => import("../host/attempts/program.js"),
  "self-test": () => import("../cli/doctor/doomed-owner.js"),
};

const { role, args } = takeRole();
if (role === "sql-helper" || !Object.hasOwn(ROLES, role)) throw new Error(`hawser has no program called "${role}".`);
// A released client takes a service's first message for its answer, so a service puts the handshake into that.
if (role !== "service") sendHandshake(role);
void ROLES[role]().then(({ main }) => main(args));
