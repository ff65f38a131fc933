import { isActive } from "../../agents/attempts/record.js";
import type { Attempt } from "../../agents/attempts/types.js";
import { describeEvent } from "../../agents/describe.js";
import type { FleetEvent } from "../../agents/fleet/types.js";
import { clean } from "../../output/clean.js";
import { canRedraw, columnsOf, PIPE_COLUMNS, rowsOf, write } from "../io/print.js";
import { REDRAW_MS, RedrawnLines } from "../io/redrawn.js";
import { age, fit, table } from "../io/table.js";
import { agentCell, checkCell, costCell, resultCell } from "./cells.js";

const HEADER = ["ID", "AGENT", "STATE", "CHECK", "COST", "TIME", "DOING"];

interface Row {
  attempt: Attempt;
  doing: string;
  startedMs?: number;
  endedMs?: number;
}

/** Shows a fleet's progress on stderr. A terminal gets a table that is redrawn, and a pipe gets a line for each change. */
export class FleetView implements Disposable {
  readonly #rows = new Map<string, Row>();
  readonly #lines = new RedrawnLines();
  readonly #timer = canRedraw("stderr") ? setInterval(() => this.#draw(), REDRAW_MS).unref() : undefined;
  #drawn = "";

  show(event: FleetEvent): void {
    const row = this.#rows.get(event.attemptId);
    if (event.type === "state") this.#showState(event.attempt, row);
    else if (row) row.doing = activityOf(event, row.attempt) || row.doing;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.#lines.replace([]);
  }

  #showState(attempt: Attempt, earlier: Row | undefined): void {
    const { id, state, error, check } = attempt;
    const row: Row = { ...earlier, attempt, doing: error?.message.split("\n")[0] ?? "" };
    if (state === "creating") row.startedMs ??= performance.now();
    if (!isActive(state)) row.endedMs = performance.now();
    this.#rows.set(id, row);
    const isRoutine =
      ["creating", "preparing", "removing"].includes(state) ||
      (state === "checking" && check?.problem?.kind !== "pending");
    if (this.#timer || isRoutine || earlier?.attempt.state === state) return;
    const end = isActive(state) ? "" : `: ${row.doing || resultCell(attempt)}`;
    void write("stderr", `${fit(`${id} ${agentCell(attempt)} ${state}${end}`, columnsOf("stderr", PIPE_COLUMNS))}\n`);
  }

  /** If the attempts do not all fit, those that are running are shown first. */
  #draw(): void {
    if (!this.#lines.isReady || this.#rows.size === 0) return;
    const rows = [...this.#rows.values()];
    const room = Math.max(rowsOf("stderr") - 3, 1);
    const rank = ({ attempt: { state } }: Row) => (state === "queued" ? 1 : isActive(state) ? 0 : 2);
    const shown = rows.length > room ? rows.toSorted((a, b) => rank(a) - rank(b)).slice(0, room) : rows;
    const more = rows.length > room ? [[`${rows.length - room} more`]] : [];
    const lines = table([HEADER, ...shown.map(cellsOf), ...more], columnsOf("stderr") - 1);
    if (lines.join("\n") !== this.#drawn) this.#lines.replace(lines);
    this.#drawn = lines.join("\n");
  }
}

function cellsOf({ attempt, doing, startedMs, endedMs = performance.now() }: Row): string[] {
  const time = startedMs === undefined ? "-" : age(endedMs - startedMs);
  return [attempt.id, agentCell(attempt), attempt.state, checkCell(attempt), costCell(attempt), time, doing];
}

function activityOf(event: Exclude<FleetEvent, { type: "state" }>, { worktree }: Attempt): string | undefined {
  if (event.type === "include") return `.worktreeinclude: ${event.files} of ${event.totalFiles} files`;
  if (event.type !== "setup" && event.type !== "check") return describeEvent(event, worktree);
  return clean(event.text).trim().split("\n").at(-1);
}
