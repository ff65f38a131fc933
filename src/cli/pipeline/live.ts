import { escapeControls } from "../../output/clean.js";
import type { RunEvent, StepResult } from "../../pipelines/types.js";
import { fallbackOnce } from "../../process/fallback.js";
import { canRedraw, columnsOf, PIPE_COLUMNS, rowsOf, say, write } from "../io/print.js";
import { REDRAW_MS, RedrawnLines } from "../io/redrawn.js";
import { table } from "../io/table.js";
import { isWorthShowing, stepRows } from "./text.js";

/** Shows a run's progress on stderr. A terminal gets a table that is redrawn, and a pipe gets a line for each change. */
export class LiveView {
  readonly #isNews = fallbackOnce();
  readonly #redraws = canRedraw("stderr");
  readonly #steps = new Map<string, StepResult>();
  readonly #lastPrinted = new Map<string, string>();
  readonly #lines = new RedrawnLines();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  show(event: RunEvent): void {
    if (event.type === "warning" && this.#isNews(event.warning))
      this.#say(`${event.warning.step ?? "warning"}: ${event.warning.message}`);
    if (this.#closed) return;
    if (event.type === "start") {
      this.#say(`run ${event.run.id}`);
      for (const step of [...event.run.setup, ...event.run.steps]) this.#steps.set(step.name, step);
    }
    if (event.type === "step") this.#steps.set(event.step.name, event.step);
    if (this.#redraws) this.#timer ??= setTimeout(() => this.#draw(), REDRAW_MS);
    else if (event.type === "step") this.#printChange(event.step);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#lines.replace([]);
  }

  #say(message: string): void {
    this.#lines.replace([]);
    say(escapeControls(message));
  }

  #printChange(step: StepResult): void {
    const rows = stepRows(step);
    for (const [index, { status, attempts }] of [step, ...(step.repairs ?? [])].entries()) {
      const [last, key] = [attempts.at(-1), `${index} ${step.name}`];
      const state = `${status} ${last?.number} ${last?.phase}`;
      const notable = last?.phase !== "snapshot" && (last?.phase !== "checkout" || last.rebuilt);
      if (!notable || !isWorthShowing(step) || this.#lastPrinted.get(key) === state) continue;
      void write("stderr", `${table(rows.slice(index, index + 1), columnsOf("stderr", PIPE_COLUMNS))}\n`);
      this.#lastPrinted.set(key, state);
    }
  }

  /** If the steps do not all fit, the table starts just before the first step that has not ended. */
  #draw(): void {
    this.#timer = undefined;
    if (!this.#lines.isReady) return;
    const steps = [...this.#steps.values()].filter(isWorthShowing);
    const room = Math.max(rowsOf("stderr") - 2, 1);
    const busy = steps.findIndex(({ status }) => status === "running" || status === "pending");
    const rows = steps.flatMap(stepRows);
    const rowsBefore = steps.slice(0, Math.max(busy, 0)).flatMap(stepRows).length;
    const from = Math.max(Math.min(rowsBefore - 1, rows.length - room), 0);
    // A line that wrapped could not be erased.
    this.#lines.replace(table(rows.slice(from, from + room), columnsOf("stderr") - 1));
  }
}
