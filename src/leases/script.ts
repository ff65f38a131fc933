// Work on a server that the user's own scripts cancel and confirm.
import { existsSync } from "node:fs";
import { HawserError } from "../core/errors.js";
import { MARKER_VARIABLE } from "../core/identity.js";
import { privateFolder, stateFolder } from "../core/state.js";
import { shorten } from "../core/words.js";
import { Execution } from "../exec/execution.js";
import { plan } from "../exec/plan.js";
import type { Env } from "../exec/types.js";
import { confined, type RecordedSandbox } from "./script-sandbox.js";
import { settleTree } from "./settle.js";
import type { Canceller, LeasedWork, WorkStatus } from "./work.js";

const SCRIPT_KIND = "script";
/** An older supervisor or `hawser reconcile` refuses a kind that it does not know, but would ignore a new field. */
const SANDBOXED_KIND = "sandboxed-script";
/** This variable holds the lease's id, for the command and for both scripts. */
export const LEASE_VARIABLE = "HAWSER_LEASE";
/** A cancel script may have side effects, so it is repeated far less often than the confirm script. */
const REPEAT_AFTER_MS = 1500;
const SCRIPT_GRACE_MS = 200;
const MAX_OUTPUT_BYTES = 4096;
const MAX_QUOTED_CHARACTERS = 300;
const MAX_LABEL_CHARACTERS = 60;
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|PWD$(?<!^PWD|OLDPWD)|CRED|AUTH|URL|DSN/i;
const MIN_SECRET_CHARACTERS = 4;
const ACTIONS = { write: "write", read: "read", connect: "connect to" };
const ENTER_EMPTY_FOLDER = 'empty=$(command -p mktemp -d) && cd -- "$empty" || exit; unset empty; ';

interface ScriptRef {
  cancel: string;
  confirm: string | undefined;
  cwd: string;
  limitMs: number;
  variables: string[];
  sandbox?: RecordedSandbox;
}

/** The secret is the command's environment. */
export interface ScriptWork extends LeasedWork<ScriptRef, Env> {
  /** For scripts in a sandbox: the owner's variables that the sandbox needs, and that must not be stored. */
  ownersEnv?: Env;
}

export function isScriptKind(kind: string): boolean {
  return kind === SCRIPT_KIND || kind === SANDBOXED_KIND;
}

export function scriptWork(id: string, scripts: Omit<ScriptRef, "variables">, environment: Env): ScriptWork {
  const mentioned = new Set(`${scripts.cancel}\n${scripts.confirm ?? ""}`.match(/(?<=\$\{?)[A-Za-z_]\w*/g));
  const variables = [...mentioned].filter((name) => environment[name] !== undefined && name !== LEASE_VARIABLE);
  const shown = shorten(scripts.cancel.trim().replace(/\s+/g, " "), MAX_LABEL_CHARACTERS);
  const secret = { ...environment, [MARKER_VARIABLE]: undefined };
  const kind = scripts.sandbox ? SANDBOXED_KIND : SCRIPT_KIND;
  return { id, kind, label: `cancel script: ${shown}`, ref: { ...scripts, variables }, secret };
}

/** Gives recorded work this process's environment, for `hawser reconcile`. Returns a reason if variables are missing. */
export function reviveScript(work: ScriptWork): ScriptWork | string {
  // PATH is checked too, because a host that was started in the background has none of the user's environment.
  const unset = [...new Set([...work.ref.variables, "PATH"])].filter((name) => process.env[name] === undefined);
  return unset.length > 0
    ? `its scripts use variables that are not set: ${unset.join(", ")}`
    : { ...work, secret: process.env, ownersEnv: process.env };
}

export class ScriptCanceller implements Canceller {
  readonly limitMs: number;
  readonly #work: ScriptWork;
  #lastCancel: { at: number; refusal: HawserError | undefined } | undefined;

  constructor(work: ScriptWork) {
    this.#work = work;
    this.limitMs = work.ref.limitMs;
  }

  async requestCancel(signal: AbortSignal): Promise<void> {
    if (!this.#lastCancel || performance.now() - this.#lastCancel.at >= REPEAT_AFTER_MS) {
      const failure = await this.#run(this.#work.ref.cancel, signal);
      const refusal = failure ? new HawserError("CLEANUP_FAILED", `the cancel script ${failure}`) : undefined;
      this.#lastCancel = { at: performance.now(), refusal };
    }
    if (this.#lastCancel.refusal) throw this.#lastCancel.refusal;
  }

  async checkStatus(signal: AbortSignal): Promise<WorkStatus> {
    const { confirm } = this.#work.ref;
    if (confirm === undefined) return { is: "unknowable" };
    const failure = await this.#run(confirm, signal);
    return failure ? { is: "running", state: `unconfirmed: the confirm script ${failure}` } : { is: "over" };
  }

  /** Runs a script. Resolves to a phrase that says how the script failed, or to `undefined` if it succeeded. */
  async #run(script: string, signal: AbortSignal): Promise<string | undefined> {
    const { id, kind, ref, secret, ownersEnv = {} } = this.#work;
    const isSandboxed = kind === SANDBOXED_KIND;
    const unsetOwnVariables = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
    // If the command's directory is gone, the script runs in an empty folder, where a relative path matches no file.
    // A sandbox hides the state folder, so there the script makes its own.
    const isGone = !existsSync(ref.cwd);
    const emptyFolder = () => (isSandboxed ? "/" : privateFolder(stateFolder(), "run", "empty"));
    const unconfined = plan(isGone && isSandboxed ? ENTER_EMPTY_FOLDER + script : script, {
      cwd: isGone ? await emptyFolder() : ref.cwd,
      env: { ...unsetOwnVariables, ...secret, [LEASE_VARIABLE]: id },
      signal,
      graceMs: SCRIPT_GRACE_MS,
      maxOutputBytes: MAX_OUTPUT_BYTES,
      maxSpillBytes: 0,
      // The script's last line becomes the reason for a failure, which the ledger stores.
      redact: Object.entries(secret).flatMap(([name, value = ""]) =>
        SECRET_NAME.test(name) && value.length >= MIN_SECRET_CHARACTERS ? [value] : [],
      ),
    });
    const planned = isSandboxed ? confined(unconfined, ref.sandbox as RecordedSandbox, ownersEnv) : unconfined;
    // The script has no lease of its own, but a program in it may take one.
    await using result = await new Execution(planned, { loadLeaseSupport: async () => ({ takers: [], settleTree }) })
      .result;
    const { ok, outcome, output, denials: [denial] = [] } = result;
    if (ok) return undefined;
    const lastLine = output.text.trim().split("\n").at(-1)?.slice(0, MAX_QUOTED_CHARACTERS);
    const how = outcome.kind === "exit" ? `exited with ${outcome.code}` : `ended by ${outcome.kind}`;
    const refused = denial
      ? `, and its sandbox refused to ${ACTIONS[denial.kind]} ${JSON.stringify(shorten(denial.target, MAX_QUOTED_CHARACTERS))}`
      : "";
    return (lastLine ? `${how} (${lastLine})` : how) + refused;
  }
}
