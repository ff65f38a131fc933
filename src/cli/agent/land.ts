import ms from "ms";
import { landAttempt } from "../../agents/land/land.js";
import { DEFAULT_LAND_WAIT_MS, DEFAULT_MAX_TRIES } from "../../agents/land/plan.js";
import type { LandEvent, LandOptions, LandResult } from "../../agents/land/types.js";
import { PERMISSIONS } from "../../agents/plan.js";
import { HawserError, plainError } from "../../core/errors.js";
import { duration } from "../../core/units.js";
import { counted } from "../../core/words.js";
import { clean, escapeControls } from "../../output/clean.js";
import { EXIT, exitCodeOfLanding } from "../exit-codes.js";
import { choice, type ParsedFlags, positive, refuseEmpty, usageError } from "../flags.js";
import { printJson, printResult, say } from "../io/print.js";
import { environmentOf } from "../run/flags.js";
import { subcommand } from "../subcommand.js";
import { RESUME_FLAGS } from "./flags.js";
import { INCLUDE_FLAGS, includeOptionsOf } from "./include.js";
import { progressPrinter } from "./progress.js";

const FLAGS = {
  onto: {
    value: "BRANCH",
    help: "land on this branch (default: the one that is checked out in the attempt's repository)",
  },
  check: { value: "SCRIPT", help: "run this on the merged files first (default: the attempt's check)" },
  "no-check": { help: "run no check" },
  "check-timeout": { value: "TIME", help: "the limit for the check (default: the attempt's)" },
  setup: { value: "SCRIPT", help: "run this before the check (default: the attempt's set-up)" },
  message: { value: "TEXT", short: "m", help: "the message of the commit" },
  resolve: { help: "after a conflict, have the agent resolve it, and land the result" },
  permissions: { value: "MODE", help: "with --resolve: what the agent may do, as in a resume" },
  timeout: { value: "TIME", help: "with --resolve: stop the agent after this long" },
  "max-tries": {
    value: "N",
    help: `merge and check this often if the branch keeps moving (default: ${DEFAULT_MAX_TRIES})`,
  },
  wait: { value: "TIME", help: `wait this long for other landings (default: ${ms(DEFAULT_LAND_WAIT_MS)})` },
  ...INCLUDE_FLAGS,
  env: RESUME_FLAGS.env,
  "redact-env": RESUME_FLAGS["redact-env"],
  quiet: { short: "q", help: "do not show the progress" },
  json: RESUME_FLAGS.json,
} as const;

const INTRO = `Usage: hawser agent land [FLAGS] ID

Adds the agent's work, committed or not, to your branch as one commit, once the
check has passed on the merged files. Your uncommitted edits stay as they are.`;

const NOTES = `Exit code: 0 landed, or nothing to land; 1 a conflict, a collision with your
edits, or a failed check, set-up or agent; 125 hawser failed or refused.`;

const STAGES = {
  wait: "waiting for another landing in the repository",
  merge: "merging the work into",
  check: "checking the work as merged into",
  resolve: "asking the agent to resolve the conflict with",
};

export const land = subcommand({
  name: "agent land",
  intro: INTRO,
  notes: NOTES,
  flags: FLAGS,
  operands: "ID",
  async run({ values, operands: [id = ""] }, interrupts) {
    const options = optionsOf(values);
    const onEvent = values.quiet || values.json ? undefined : landingPrinter();
    try {
      const result = await interrupts.abortable((signal) => landAttempt(id, { ...options, signal, onEvent }));
      await printResult(values.json, { ok: true, ...result }, [escapeControls(describe(result))]);
      if (!values.json) for (const line of adviceAfter(result)) say(clean(line));
      return EXIT.ok;
    } catch (error) {
      if (!(error instanceof HawserError) || error.code === "ABORTED") throw error;
      if (values.json) await printJson({ ok: false, check: error.check, error: plainError(error) });
      else say(clean(error.message));
      return exitCodeOfLanding(error);
    }
  },
});

function optionsOf(values: ParsedFlags<typeof FLAGS>["values"]): LandOptions {
  refuseEmpty(values, "onto", "check", "setup", "message");
  if (values.check !== undefined && values["no-check"]) throw usageError("Give --check or --no-check, not both.");
  const forAgent = (["permissions", "timeout"] as const).find((flag) => values[flag] !== undefined);
  if (forAgent && !values.resolve) throw usageError(`--${forAgent} is for the agent, so it needs --resolve.`);
  return {
    onto: values.onto,
    check: values["no-check"] ? false : values.check,
    checkTimeoutMs: duration("--check-timeout", values["check-timeout"], 1),
    setup: values.setup,
    message: values.message,
    resolve: values.resolve && {
      permissions: choice("--permissions", values.permissions, PERMISSIONS),
      timeoutMs: duration("--timeout", values.timeout, 1),
    },
    maxTries: positive("--max-tries", values["max-tries"]),
    waitMs: duration("--wait", values.wait, 0),
    ...includeOptionsOf(values),
    ...environmentOf(values),
  };
}

function landingPrinter(): (event: LandEvent) => void {
  const printProgress = progressPrinter();
  return (event) => {
    if (event.type !== "land") printProgress(event);
    else if (event.stage === "wait") say(STAGES.wait);
    else if (event.stage !== "update") say(escapeControls(`${STAGES[event.stage]} ${event.branch}`));
  };
}

function describe({ id, status, branch, commit, paths, check }: LandResult): string {
  const as = commit ? `, as ${commit.slice(0, 12)}` : "";
  if (status === "empty") return `Attempt ${id} has no change to land.`;
  if (status === "already") return `Attempt ${id} has already landed on ${branch}${as}. Nothing was changed.`;
  return `Landed ${id} on ${branch}${as}: ${counted(paths.length, "file")} changed, and ${check ? "the check passed" : "no check ran"}.`;
}

function adviceAfter({ id, status, branch, commit, warnings }: LandResult): string[] {
  const lines = warnings.map(({ message }) => message);
  if (status !== "landed") return lines;
  const takeBack = `to take it back, on ${branch}: git revert ${commit?.slice(0, 12)}`;
  return [...lines, takeBack, `the attempt stays until you run: hawser agent discard ${id}`];
}
