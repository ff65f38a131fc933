// The supervisor and its ledger, seen from outside.
import { existsSync, readFileSync, statSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";
import { processes } from "./outside.js";

/** The live supervisor of a state folder, known by the pid that it wrote into that folder's log. */
export function supervisorPid(home = process.env.HAWSER_HOME) {
  const log = `${home}/run/supervisor.log`;
  const started =
    existsSync(log) && statSync(log).isFile() ? readFileSync(log, "utf8").match(/\d+(?= started$)/gm) : [];
  const pid = Number(started?.at(-1));
  return processes().find((entry) => entry.pid === pid && entry.command === "hawser-supervisor")?.pid;
}

export function ledgerLeases(home = process.env.HAWSER_HOME) {
  if (!existsSync(`${home}/ledger/ledger.db`)) return [];
  const ledger = new DatabaseSync(`${home}/ledger/ledger.db`, { timeout: 2000 });
  try {
    const made = ledger.prepare("select 1 from sqlite_schema where name = 'leases'").get();
    return made ? ledger.prepare("select * from leases").all() : [];
  } finally {
    ledger.close();
  }
}
