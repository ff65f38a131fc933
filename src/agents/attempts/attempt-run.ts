import { debug } from "../../core/debug.js";
import { traced } from "../../core/diagnostics.js";
import { causesOf, failureAs, HawserError, plainError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { oneOf, systemText, timeout, wholeNumber } from "../../core/validate.js";
import { checkedLimits } from "../../exec/limits.js";
import type { Env } from "../../exec/types.js";
import { checkIncludeLimits } from "../../git/include.js";
import { backUpSharedState } from "../../git/shared/backup.js";
import { notify } from "../../output/observer.js";
import { redactText } from "../../output/redact.js";
import { checkedPolicy } from "../../sandbox/policy.js";
import { RunningAgent } from "../agent.js";
import { type AgentPlan, planAgent } from "../plan.js";
import type { AgentEvent, AgentName, AgentReport, AgentResult } from "../types.js";
import { isNewSession, programSettings, totalsAfter } from "./any-program.js";
import { checkWork } from "./check/check-work.js";
import { DEFAULT_CHECK_TIMEOUT_MS, withoutVerdict } from "./check/script.js";
import { endingOf } from "./control/ending.js";
import { RunStop } from "./control/stop-request.js";
import { blameFullDisk, fullDiskOf, fullDiskWarning } from "./full-disk.js";
import { TranscriptWriter } from "./log/writer.js";
import { recordCommits } from "./own-work.js";
import { reservePort } from "./port.js";
import { DEFAULT_SETUP_TIMEOUT_MS, makeWorktree, setUp } from "./prepare.js";
import { type AttemptRecord, DEFAULT_MAX_KEPT, type ProgramHistory, publicPart } from "./record.js";
import { recordFailedCreation, removeOrKeep } from "./remove-or-keep.js";
import { saveLostSharedState } from "./shared-state.js";
import type { StoredAttempt } from "./store.js";
import type { AttemptEvent, AttemptResult, CheckResult, Reason, ResumeOptions } from "./types.js";

/** One run of an attempt: it makes the worktree if needed, runs the agent and the check, and then removes or keeps the worktree. */
export class AttemptRun {
  readonly plan: AgentPlan;
  readonly maxKept: number;
  readonly settings: AttemptRecord["settings"];
  readonly #options: ResumeOptions;
  readonly #setupTimeoutMs: number;
  readonly #failure = new FirstCause();
  readonly #stop: RunStop;
  readonly #transcript = new TranscriptWriter();
  #report: AgentReport | undefined;
  #isSetupUnfinished = false;
  #fullDisk: string | undefined;
  #env: Env | undefined;

  constructor(options: ResumeOptions & ProgramHistory, agent: AgentName, resume?: string) {
    this.plan = planAgent({ ...options, with: agent, resume }, true, options.earlierPrompts);
    this.#stop = new RunStop(this.plan.signal);
    this.plan.signal = this.#stop.signal;
    this.#options = options;
    this.#setupTimeoutMs = timeout("setupTimeoutMs", options.setupTimeoutMs, DEFAULT_SETUP_TIMEOUT_MS);
    if (options.setup !== undefined) systemText("setup", options.setup);
    if (options.setupSandbox !== undefined) checkedPolicy(options.setupSandbox, "/", process.env.HOME);
    if (options.check !== undefined && !/\S/.test(systemText("check", options.check))) {
      throw new HawserError("INVALID_OPTION", "The check script is empty, so it would always pass. Give a command.");
    }
    timeout("checkTimeoutMs", options.checkTimeoutMs, DEFAULT_CHECK_TIMEOUT_MS);
    checkIncludeLimits(options);
    oneOf("keep", options.keep, [false, true]);
    this.maxKept = wholeNumber("maxKept", options.maxKept ?? DEFAULT_MAX_KEPT, 1, Infinity);
    this.settings = { ...settingsToKeep(options, this.plan), ...programSettings(options, this.plan) };
  }

  /** Returns the changes to a record that withdraw the verdict of an `earlier` check, before the work can change. */
  pendingCheck(earlier?: CheckResult | null): Partial<AttemptRecord> {
    const script = this.#options.check;
    if (script !== undefined) {
      const check = withoutVerdict(redactText(script, this.plan.redact), "pending", "it has not ended yet");
      return { check, checked: undefined };
    }
    const message = "its script holds a secret and was not stored, so a resume must give it again";
    return earlier ? { check: withoutVerdict(earlier.script, "error", message), checked: undefined } : {};
  }

  /** The attempt's state must be `creating`, or `running` if its worktree already exists. */
  execute(attempt: StoredAttempt): Promise<AttemptResult> {
    const { id, agent, repo, branch } = attempt.record;
    const describe = () => ({ id, agent, repo, branch });
    return traced("attempt", describe, () => this.#runAndCleanUp(attempt));
  }

  async #runAndCleanUp(attempt: StoredAttempt): Promise<AttemptResult> {
    const failure = this.#failure;
    const fail = (reason: unknown) => void failure.set(this.#stop.explain(reason));
    await using _stop = this.#stop.watch(attempt);
    await using _transcript = await this.#transcript.begin(attempt, this.plan);
    attempt.onState = () => this.#emit({ type: "state", attempt: publicPart(attempt.record) }).catch(fail);
    await attempt.onState();
    const result = await this.#runWithPort(attempt).catch(fail);

    const fullDisk = this.#fullDisk ?? fullDiskOf(attempt);
    if (fullDisk && failure.isSet) failure.replaceWithEarlier(blameFullDisk(failure.reason, fullDisk));
    else if (fullDisk) await attempt.warn(fullDiskWarning(fullDisk));
    if (failure.isSet) {
      const { code, message } = plainError(failure.reason);
      await attempt.updateOrWarn({ error: { code, message }, ...skippedCheck(attempt.record) });
    }
    await saveLostSharedState(attempt);
    const hasWorktree = attempt.record.state !== "creating";
    const counts = await recordCommits(attempt, hasWorktree).catch((error: unknown) => {
      debug("could not count an attempt's commits", { id: attempt.record.id, error });
      return { commits: null, commitsOnBranch: null };
    });
    // The next change of state stores this too.
    attempt.record.ending = endingOf(this.#report, failure.reason, counts, attempt.warnings);
    await this.#transcript.end(attempt);
    if (hasWorktree) await removeOrKeep(attempt, this.#reasonsToKeep(), this.#isSetupUnfinished);
    else await recordFailedCreation(attempt);

    const final = { ...publicPart(attempt.record), warnings: [...(this.#report?.warnings ?? []), ...attempt.warnings] };
    if (failure.isSet || !result) {
      const [first] = causesOf(failure.reason);
      if (first instanceof HawserError) first.attempt = final;
      throw failure.reason;
    }
    const { answer, denied, lingered, leftovers } = result;
    return { ...final, answer, ...counts, denied, lingered, leftovers };
  }

  async #runWithPort(attempt: StoredAttempt): Promise<AgentResult> {
    using reserved = await reservePort(attempt.record.port, (warning) => attempt.warnCaller(warning));
    const port = reserved?.port ?? null;
    this.#env = { ...(port && { PORT: `${port}`, HAWSER_PORT: `${port}` }), ...this.plan.env };
    // The next write stores the port, which saves a write of its own.
    attempt.record = { ...attempt.record, port };
    const result = await this.#run(attempt);
    await this.#check(attempt);
    return result;
  }

  async #check(attempt: StoredAttempt): Promise<void> {
    const script = this.#options.check;
    if (script === undefined) return;
    this.#failure.throwIfSet();
    const { signal, redact, graceMs } = this.plan;
    // An observer that fails must fail the call, as it does during the agent's run, and not just the check.
    const onOutput = (text: string) =>
      this.#emit({ type: "check", text }).catch((error: unknown) => {
        this.#failure.set(error);
        throw error;
      });
    const { ok } = await checkWork(attempt, script, { env: this.#env, signal, redact, graceMs, onOutput });
    if (ok === null && signal?.aborted) throw new HawserError("ABORTED", "The attempt was aborted during its check.");
  }

  async #run(attempt: StoredAttempt): Promise<AgentResult> {
    this.#throwIfStopped();
    // The backup comes first, because a hook or the set-up can destroy shared state too.
    await backUpSharedState(attempt.worktree.shared, attempt.record.id, attempt.record.base).catch((error: unknown) => {
      throw error instanceof HawserError
        ? error
        : failureAs(error, "GIT_FAILED", "The repository's refs and config could not be backed up");
    });
    if (attempt.record.state === "creating") await this.#prepare(attempt);
    this.#throwIfStopped();
    const { runs, answer, settings, worktree } = attempt.record;
    await attempt.update({ state: "running", runs: runs + 1, answer: null, settings: this.settings });
    const startedMs = performance.now();
    const elapsedMs = () => Math.round(performance.now() - startedMs);
    try {
      this.#throwIfStopped();
      const onEvent = (event: AgentEvent) => this.#onAgentEvent(attempt, event);
      const env = { PWD: worktree, ...this.#env };
      // `#emit` applies the timeout to the user's callback alone, so that a slow ledger does not count against it.
      const observer = { onEvent, observerTimeoutMs: Infinity };
      const sandbox = attempt.worktree.sandboxFor(this.plan.sandbox);
      const agent = new RunningAgent({ ...this.plan, cwd: worktree, env, sandbox, ...observer });
      const result = await agent.result.finally(() => attempt.worktree.afterCommand());
      await this.#recordReport(attempt, result, result.answer, elapsedMs());
      return result;
    } catch (error) {
      if (error instanceof HawserError && error.agent)
        await this.#recordReport(attempt, error.agent, null, elapsedMs());
      // A run whose CLI never started does not count.
      else if (neverStarted(error)) await attempt.updateOrWarn({ runs, answer, settings });
      throw error;
    }
  }

  async #prepare(attempt: StoredAttempt): Promise<void> {
    const checkout = await makeWorktree(attempt, this.plan, {
      ...this.settings,
      onProgress: (event) => this.#emit(event),
    });
    await attempt.updateOrWarn({ state: "preparing" });
    this.#isSetupUnfinished = true;
    const { signal, redact, graceMs } = this.plan;
    const script = this.#failure.isSet ? undefined : this.#options.setup;
    const onOutput = (text: string) => this.#emit({ type: "setup", text });
    const { setupSandbox, sandbox, setupLimits, limits } = this.settings;
    const options = { env: this.#env, signal, redact, graceMs, timeoutMs: this.#setupTimeoutMs, onOutput };
    const confinement = { sandbox: setupSandbox ?? sandbox, limits: setupLimits ?? limits };
    const setup = script === undefined ? undefined : { script, flagPrefix: setupSandbox ? "--setup-" : "--" };
    await setUp(attempt, checkout, { ...options, ...confinement }, setup);
    this.#isSetupUnfinished = this.#failure.isSet;
  }

  async #onAgentEvent(attempt: StoredAttempt, event: AgentEvent): Promise<void> {
    // The session is recorded at once, so that the attempt can be resumed even if this process is killed.
    const isFirstSession = event.type === "session" && !attempt.record.sessionId;
    if (isFirstSession) await attempt.updateOrWarn({ sessionId: event.sessionId });
    await this.#emit(event);
  }

  async #recordReport(attempt: StoredAttempt, report: AgentReport, answer: string | null, elapsedMs: number) {
    this.#report = report;
    // The disk is checked first, because on a full disk a write to the ledger frees the reserved space.
    this.#fullDisk = fullDiskOf(attempt);
    const durationMs = (attempt.record.durationMs ?? 0) + elapsedMs;
    // The totals of another session must not replace those of the attempt's session.
    if (this.plan.resume !== undefined && report.sessionId !== this.plan.resume && !isNewSession(report)) {
      return attempt.updateOrWarn({ durationMs });
    }
    const sessionId = report.sessionId ?? attempt.record.sessionId;
    await attempt.updateOrWarn({ answer, durationMs, sessionId, ...totalsAfter(attempt.record, report) });
  }

  #reasonsToKeep(): Reason[] {
    const mayBeInUse =
      this.#report?.leftovers.some(({ fate }) => fate === "survived") ||
      this.#report?.warnings.some(({ code }) => code === "CLEANUP_UNCONFIRMED") ||
      this.#failure.reason instanceof AggregateError;
    const reasons: Reason[] = this.#options.keep ? [{ kind: "asked", message: "you asked to keep the worktree" }] : [];
    if (mayBeInUse) reasons.push({ kind: "processes", message: "some of the agent's processes may still be running" });
    return reasons;
  }

  #throwIfStopped(): void {
    this.#failure.throwIfSet();
    if (this.plan.signal?.aborted) throw new HawserError("ABORTED", "The attempt was aborted before its agent began.");
  }

  #emit(event: AttemptEvent): Promise<void> {
    this.#transcript.add(event);
    return notify(this.#options.onEvent, event, this.plan.observerTimeoutMs);
  }
}

/** Returns the change to the record of an attempt that failed before its check could begin. */
export function skippedCheck({ check }: AttemptRecord): Partial<AttemptRecord> {
  if (check?.problem?.kind !== "pending") return {};
  return { check: withoutVerdict(check.script, "skipped", "the agent did not succeed") };
}

function neverStarted(error: unknown): boolean {
  if (!(error instanceof HawserError)) return false;
  return error.program !== undefined || error.code === "SANDBOX_UNAVAILABLE" || error.code === "INVALID_OPTION";
}

/** Returns the options to store for a later resume. `env` and `args` are left out, because they may hold secrets. */
function settingsToKeep(options: ResumeOptions, plan: AgentPlan): AttemptRecord["settings"] {
  const { permissions, setup, setupTimeoutMs, check, checkTimeoutMs, maxKept } = options;
  return {
    bin: plan.program,
    model: options.model,
    // Each run must ask for `bypass` itself.
    permissions: permissions === "bypass" ? undefined : permissions,
    allowedTools: options.allowedTools,
    disallowedTools: options.disallowedTools,
    maxTurns: options.maxTurns,
    maxBudgetUsd: options.maxBudgetUsd,
    setup: setup && redactText(setup, plan.redact) === setup ? setup : undefined,
    check: check && redactText(check, plan.redact) === check ? check : undefined,
    sandbox: structuredClone(options.sandbox),
    limits: plan.limits,
    setupSandbox: structuredClone(options.setupSandbox),
    // An empty object stays, because it frees the set-up from `limits`.
    setupLimits: options.setupLimits === undefined ? undefined : (checkedLimits(options.setupLimits) ?? {}),
    // JSON cannot hold Infinity.
    setupTimeoutMs: setupTimeoutMs && Math.min(setupTimeoutMs, Number.MAX_SAFE_INTEGER),
    checkTimeoutMs: checkTimeoutMs && Math.min(checkTimeoutMs, Number.MAX_SAFE_INTEGER),
    maxIncludeBytes: options.maxIncludeBytes && Math.min(options.maxIncludeBytes, Number.MAX_SAFE_INTEGER),
    maxIncludeFiles: options.maxIncludeFiles && Math.min(options.maxIncludeFiles, Number.MAX_SAFE_INTEGER),
    maxKept: maxKept && Math.min(maxKept, Number.MAX_SAFE_INTEGER),
  };
}
