// The rules for which uses of a damaged column or of an extra row change an answer.
import type { ColumnDamage, ExtraRow } from "../damage.js";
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

/**
 * Whether the query's conditions leave the row out. `mentions` are those that may be of the row's table, and `isFirst`
 * says that this table is the query's first, whose rows a left join keeps.
 */
export function dropsRow({ totals }: ExtraRow, query: Query, mentions: Mention[], isFirst: boolean): boolean {
  const label = totals?.label.trim().toLowerCase();
  const namesLabel = (literal: string) => {
    const text = literal.replaceAll("%", "").trim().toLowerCase();
    return text === label || (literal.includes("%") && text.length > 2 && label?.includes(text));
  };
  if (totals && [...query.literals].some(namesLabel)) return true;
  const blank = totals && new Set(totals.blank.map((name) => name.toLowerCase()));
  const conditions =
    query.has("right", "full") || (isFirst && query.has("left", "anti"))
      ? /^(where|having)$/
      : /^(where|having|on|using)$/;
  const drops = ({ name, use: { keeps, how } }: Mention) => {
    if (!keeps) return false;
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
  if (query.has("over", "summarize", "pivot", "group") || query.itemUses.some(({ how }) => how === "grouped"))
    return true;
  // Aggregates ignore NULLs, and DuckDB sorts them last.
  if (!totals) return query.aggregated.some((argument) => /^(\*|\d+)$/.test(argument));
  const blank = new Set(totals.blank.map((name) => name.toLowerCase()));
  const isRanked = query.has("order") && query.has("limit", "offset", "fetch");
  return isRanked || query.aggregated.some((argument) => !blank.has(argument));
}
