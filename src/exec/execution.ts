import { onAbort } from "../core/abort.js";
import { HawserError, messageOf, type Warning } from "../core/errors.js";
import { Scope, throwFailures } from "../core/scope.js";
import { Output } from "../output/output.js";
import { type Backend, neverStarted, type Tree, type TreeEnd } from "../process/backend.js";
import { recordHandOver } from "../process/hand-over.js";
import { selectBackend } from "../process/select.js";
import type { Plan } from "./plan.js";
import { buildResult, nameLeftovers } from "./result.js";
import { feed } from "./stdin.js";
import type { Result } from "./types.js";

/** One command, from its plan to its result. */
export class Execution {
  readonly result: Promise<Result>;
  readonly #plan: Plan;
  readonly #scope = new Scope();
  readonly #output: Output;
  #backend: Backend | undefined;
  #tree: Tree | undefined;
  #treeEnded = false;
  #stopReason: "aborted" | "stopped" | undefined;
  /** Boxed, because an observer may throw `undefined`. */
  #failure: { reason: unknown } | undefined;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.#output = new Output(plan.output, {
      guardFolder: (path) => this.#backend?.guardFolder(path),
      setPaused: (paused) => this.#tree?.setPaused(paused),
      skim: (stream, tailBytes) => this.#tree?.skim?.(stream, tailBytes),
      onObserverFailure: (reason) => this.#fail(reason),
    });
    this.result = this.#settle();
  }

  /** The first reason stands. A later call can shorten the grace period. */
  stop(reason: "aborted" | "stopped", graceMs = this.#plan.tree.graceMs): void {
    this.#stopReason ??= reason;
    this.#tree?.stop(graceMs);
    this.#output.abandonObservers();
  }

  #fail(reason: unknown): void {
    this.#failure ??= { reason };
    this.#tree?.stop(this.#plan.tree.graceMs);
    this.#output.closeObservers();
  }

  /** The one way out. */
  async #settle(): Promise<Result> {
    let result: Result | undefined;
    try {
      result = await this.#execute();
    } catch (reason) {
      this.#fail(reason);
    }
    const failures = await this.#scope.release();
    if (this.#failure) {
      const files = new Scope();
      this.#output.giveFilesTo(files);
      throwFailures([this.#failure.reason, ...failures, ...(await files.release())]);
    }
    return result as Result;
  }

  async #execute(): Promise<Result> {
    const { signal, output, spillFailure } = this.#plan;
    if (signal?.aborted) this.stop("aborted");
    else if (signal) this.#scope.defer(onAbort(signal, () => this.stop("aborted")));
    const selection = selectBackend();
    const { backend } = selection instanceof Promise ? await selection : selection;

    let end = this.#stopReason ? neverStarted() : await this.#launch(backend).ended;
    this.#treeEnded = true;
    const observed = await this.#output.end();
    if (this.#failure) throw this.#failure.reason;
    const { spillError, ...captures } = await this.#output.capture();
    if (spillError && spillFailure === "reject") throw spillError;
    if (end.held && this.#tree) end = await this.#handOver(this.#tree, end, backend);
    if (!observed) {
      end.warnings.push({
        code: "OBSERVER_ABANDONED",
        message: "The observer was still busy, and may have missed output.",
      });
    }

    const files = new Scope();
    if (!output.keepSpill) this.#output.giveFilesTo(files);
    const stopReason = this.#stopReason ?? "aborted";
    return buildResult({ end, captures, containment: backend.name, stopReason, redact: output.redact, files });
  }

  #launch(backend: Backend): Tree {
    this.#backend = backend;
    this.#scope.defer(() => this.#failure && this.#confirmEnd());
    const tree = backend.launch(this.#plan.tree, this.#output);
    this.#tree = tree;
    if (this.#plan.stdin !== undefined) {
      feed(tree, this.#plan.stdin).catch((error: unknown) => this.#treeEnded || this.#stopReason || this.#fail(error));
    }
    return tree;
  }

  /** Leftovers are kept only if nothing stopped the call first. */
  async #handOver(tree: Tree, end: TreeEnd, backend: Backend): Promise<TreeEnd> {
    if (this.#stopReason) return tree.close();
    const warnings: Warning[] = [];
    const record = await recordHandOver(this.#plan.tree.marker, backend.name, end.leftovers).catch((error: unknown) => {
      warnings.push({
        code: "HAND_OVER_UNRECORDED",
        message: `The kept leftovers are not on record: ${messageOf(error)}`,
      });
      return undefined;
    });
    await tree.handOver(record);
    const last = await tree.close();
    return { ...last, warnings: [...last.warnings, ...warnings] };
  }

  /** A rejection has no result in which to name survivors. */
  async #confirmEnd(): Promise<void> {
    const end = await this.#tree?.close();
    const doubt = end?.warnings.find(({ code }) => code === "CLEANUP_UNCONFIRMED");
    if (!end || !doubt) return;
    const survivors = nameLeftovers(end, this.#plan.output.redact).filter(({ fate }) => fate === "survived");
    const named = survivors.map(({ pid, command }) => `\n  ${pid} ${command}`).join("");
    throw new HawserError("CLEANUP_FAILED", `${doubt.message}${named}`);
  }
}
