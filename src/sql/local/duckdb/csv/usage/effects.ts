// The rules for which uses of a damaged column or of an extra row change an answer.
import type { ColumnDamage, ExtraRow } from "../damage.js";
import { RowConditions } from "./conditions.js";
import type { Mention, Query } from "./query.js";
import type { Use } from "./use.js";

/** A literal of this form was written for a number or a date, and not for the file's text. */
const TYPED_LITERAL = /^-?[\d.]+$|^\d{4}-\d\d-\d\d/;

/** Whether a use other than showing the column gives another answer than the clean file would. */
export function spoils(damage: ColumnDamage, use: Use, query: Query): boolean {
  const { how, edits, literals = [] } = use;
  if (how === "ignored") return false;
  if (damage.to === "values") return how !== "counted";
  if (damage.to === "spelling") {
    if (how === "counted" || how === "tried" || mendsSpelling(damage.value, edits)) return false;
    if (how !== "matched") return how !== "text" || use.keeps !== undefined;
    const labels = damage.labels?.map((label) => label.toLowerCase());
    const isAffected = literals.some((literal) => labels?.includes(literal.toLowerCase()) ?? true);
    return isAffected && !query.literals.has(damage.value);
  }
  const isEdited = changesText(edits) || damage.isEdited === true;
  if (how === "computed") return true;
  if (how === "text" || isEdited) return false;
  if (how === "counted")
    return damage.odd === "missing" && !query.literals.has(damage.value) && !(use.keeps && query.has("try_cast"));
  return !damage.odd && (how !== "matched" || literals.some((literal) => TYPED_LITERAL.test(literal)));
}

/** The damage that is left in an item of a select list. */
export function afterShowing(damage: ColumnDamage, { edits }: Use): ColumnDamage | undefined {
  if (damage.to === "spelling" && mendsSpelling(damage.value, edits)) return undefined;
  return damage.to === "type" && changesText(edits) && !damage.isEdited ? { ...damage, isEdited: true } : damage;
}

/** Trimming, or a change of case, leaves a decimal comma or an odd value where it is. */
function changesText(edits: readonly string[]): boolean {
  return edits.some((edit) => /replace|translate|nullif|case/.test(edit));
}

function mendsSpelling(value: string, edits: readonly string[]): boolean {
  const remedy = value !== value.trim() ? /trim/ : value !== value.normalize() ? /nfc|accents/ : /lower|upper/;
  return edits.some((edit) => remedy.test(edit) || /replace|translate|case/.test(edit));
}

/** What a query knows of an extra row. */
export interface RowInQuery {
  /** The mentions that may be of the row's table. */
  mentions: Mention[];
  /** The row's table is the query's first, whose rows a left join keeps. */
  isFirst: boolean;
  /** The text of a row of totals in each column that has its label, also under an alias. */
  labels: ReadonlyMap<string, string>;
}

/** Whether the query's conditions leave the row out, or ask for it alone. */
export function dropsRow({ totals }: ExtraRow, query: Query, { mentions, isFirst, labels }: RowInQuery): boolean {
  const blank = totals && new Set(totals.blank.map((name) => name.toLowerCase()));
  const conditions =
    query.has("right", "full") || (isFirst && query.has("left", "anti"))
      ? /^(where|having)$/
      : /^(where|having|on|using)$/;
  const text = (query.conditions[0] ?? query.aggregateCalls[0])?.text;
  let passed: ReadonlySet<number> = new Set();
  if (totals && text) {
    const names = new Map(mentions.map(({ at, name }) => [at, name]));
    const labelAt = (at: number) => labels.get(names.get(at) ?? "");
    const row = new RowConditions(text, (at) => labelAt(at) ?? (blank?.has(names.get(at) ?? "") ? null : undefined));
    const own = query.conditions.filter(({ clause }) => conditions.test(clause));
    if (own.some(({ start }) => row.rejects(start) || row.singlesOut(start, totals.label))) return true;
    passed = row.passed;
    // An empty cell counts in a FILTER only in the forms of plain-forms.ts.
    const byLabel = new RowConditions(text, labelAt);
    const counting = query.aggregateCalls.filter((_, index) => !blank?.has(query.aggregated[index] ?? ""));
    const isSkipped = counting.length > 0 && counting.every(({ start }) => byLabel.isSkippedBy(start, totals.label));
    if (isSkipped && !groupsRows(query)) return true;
  }
  const drops = ({ name, at, use: { keeps, how } }: Mention) => {
    if (!keeps || passed.has(at)) return false;
    if (name !== totals?.column.toLowerCase()) return blank?.has(name) ?? true;
    // A label is no number or date, so it passes no condition on its column's converted value.
    return keeps === "some" || how === "tried" || (how === "text" && query.has("try_cast"));
  };
  const isTested = ({ name, clause }: Mention) => conditions.test(clause) && !/^\d/.test(name);
  const tested = mentions.filter(isTested);
  if (!query.has("or")) return tested.some(drops);
  return tested.length > 0 && tested.length === query.mentions.filter(isTested).length && tested.every(drops);
}

/** Whether the row changes more than the list of rows, in which it can be seen for what it is. */
export function countsRow({ totals }: ExtraRow, query: Query): boolean {
  if (groupsRows(query)) return true;
  // Aggregates ignore NULLs, and DuckDB sorts them last.
  if (!totals) return query.aggregated.some((argument) => /^(\*|\d+)$/.test(argument));
  const blank = new Set(totals.blank.map((name) => name.toLowerCase()));
  const isRanked = query.has("order") && query.has("limit", "offset", "fetch");
  return isRanked || query.aggregated.some((argument) => !blank.has(argument));
}

function groupsRows(query: Query): boolean {
  return query.has("over", "summarize", "pivot", "group") || query.itemUses.some(({ how }) => how === "grouped");
}
