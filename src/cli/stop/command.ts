import { viewAttempts } from "../../agents/attempts/status.js";
import { debug } from "../../core/debug.js";
import { ADOPTED_SUFFIX, jobIdOf } from "../../core/identity.js";
import { stateFolder } from "../../core/state.js";
import { duration } from "../../core/units.js";
import { escapeControls } from "../../output/clean.js";
import { readableCommand } from "../../process/program.js";
import { stopTrees } from "../../process/survey/stop.js";
import { type FoundTree, type Survey, survey } from "../../process/survey/survey.js";
import { EXIT, exitCodeOfSuccess } from "../exit-codes.js";
import { JSON_FLAG, usageError } from "../flags.js";
import { printJson, say, write } from "../io/print.js";
import { fit } from "../io/table.js";
import { type LeaseView, viewLeases } from "../ps/view.js";
import { subcommand } from "../subcommand.js";

const MAX_CANDIDATES_SHOWN = 20;

type Stopped = { id: string; stopped: true; pids: number[] } | { id: string; stopped: false; reason: string };

export const stop = subcommand({
  name: "stop",
  operands: "ID…",
  intro: `Usage: hawser stop [FLAGS] ID…

Stops jobs, whichever process owns them, and waits until they are gone.
hawser ps shows the ids. The start of an id is enough if it is unique.`,
  flags: { grace: { value: "TIME", help: "wait at most this long between SIGTERM and SIGKILL" }, json: JSON_FLAG },
  notes: `Exit code: 0 all jobs are gone; 1 a job is still running or was not found;
125 hawser failed.`,

  async run({ values, operands }, interrupts) {
    const ids = new Set(operands);
    if (ids.has("")) throw usageError("A job's id is empty. To list the jobs: hawser ps");
    const graceMs = duration("--grace", values.grace, 0);

    const home = stateFolder();
    const found = await survey(home);
    const trees = new Set<FoundTree>();
    const jobs: Stopped[] = [];
    for (const id of ids) {
      const chosen = await findTree(id, found, home);
      if (typeof chosen === "string") jobs.push({ id, stopped: false, reason: chosen });
      else trees.add(chosen);
    }
    const stopping = stopTrees(home, [...trees], { graceMs, onWarning: say });
    const remaining = await Promise.race([stopping, interrupts.first]);
    if (!remaining) return EXIT.failed;
    for (const { id, marker, members } of trees) {
      const left = remaining.get(marker);
      debug("asked a job to stop", { id, processes: members.length, remaining: left?.members.length });
      if (left) jobs.push({ id, stopped: false, reason: stillThere(id, left, graceMs) });
      else jobs.push({ id, stopped: true, pids: members.map(({ pid }) => pid) });
    }

    if (values.json) await printJson({ jobs });
    for (const job of values.json ? [] : jobs) {
      if (job.stopped) await write("stdout", `Stopped ${job.id}.\n`);
      else say(job.reason);
    }
    return exitCodeOfSuccess(jobs.every(({ stopped }) => stopped));
  },
});

/** Returns the tree whose id starts with `typed`, or a message that says why no tree is stopped. */
async function findTree(typed: string, { trees, commands }: Survey, home: string): Promise<FoundTree | string> {
  const lower = typed.toLowerCase();
  const prefix = lower.endsWith(ADOPTED_SUFFIX) ? lower.slice(0, -ADOPTED_SUFFIX.length) || lower : lower;
  const [tree, ...others] = trees.filter(({ marker }) => `${jobIdOf(marker)}${ADOPTED_SUFFIX}`.startsWith(prefix));
  if (!tree) {
    const lease = (await viewLeases(home).catch(() => [])).find(({ id }) => id === typed);
    if (lease) return aboutLease(lease);
    const attempt = (await viewAttempts(home).catch(() => [])).find(({ id }) => id === lower);
    return attempt
      ? `${attempt.id} is an attempt, not a job. To stop it: hawser agent stop ${attempt.id}`
      : `No job's id starts with "${escapeControls(typed)}". It may have ended. See: hawser ps`;
  }
  if (others.length === 0)
    return tree.current ? `This command is itself a part of ${tree.id}, so that job was not stopped.` : tree;
  const lines = [tree, ...others].slice(0, MAX_CANDIDATES_SHOWN).map(({ id, members }) => {
    const command = readableCommand(commands.get(members[0]?.pid ?? 0) ?? "");
    return `\n${fit(`  ${id}  ${command}`, 80)}`;
  });
  return `"${typed}" matches ${others.length + 1} jobs, so none of them was stopped. Give more of the id:${lines.join("")}`;
}

function aboutLease({ id, state, jobId, clientPid }: LeaseView): string {
  if (state === "unconfirmed") return `${id} is a lease whose cancel went unconfirmed. To try again: hawser reconcile`;
  const how = jobId ? `when its job ends: hawser stop ${jobId}` : `when its client, process ${clientPid}, ends.`;
  return `${id} is a lease, not a job. Its work is cancelled ${how}`;
}

function stillThere(id: string, { keeper, members }: FoundTree, graceMs: number | undefined): string {
  const still = `${id} still has processes (${members.map(({ pid }) => pid).join(", ")})`;
  return keeper && graceMs === undefined
    ? `${still}, and may be in its grace period. To stop it now: hawser stop --grace 0s ${id}`
    : `${still}: SIGKILL did not end them.`;
}
