// Tells what a statement does with one expression, from the words beside it and the brackets around it.
import { unquoted, type Word } from "../../references.js";

export interface Use {
  how: /** It is an item of a select list. */
    | "shown"
    /** It is sorted, or is an operand whose meaning depends on its type. */
    | "computed"
    /** It is tested for equality with other cells, as by GROUP BY, DISTINCT or a join. */
    | "grouped"
    /** It is tested for equality with `literals`. */
    | "matched"
    /** Only whether it is NULL matters. */
    | "counted"
    /** It goes to a cast, which fails on text that does not fit, or to a function of text. */
    | "text"
    /** It goes to a conversion that gives NULL for text that does not fit. */
    | "tried"
    | "ignored";
  /** The functions of text that it passes through first. */
  edits: readonly string[];
  literals?: string[];
  /** In a condition, `some` keeps only the values that it names, and `any` keeps no NULL. */
  keeps?: "some" | "any";
}

/** The innermost brackets around an expression. `CASE` and `END` count as brackets. */
export interface Surroundings {
  /** The word before the opening bracket. It is `undefined` directly in a query, or in the REPLACE of a star. */
  call: string | undefined;
  /** The query's clause, or within a call its own ORDER BY, PARTITION BY or DISTINCT. */
  clause: string;
  /** The use of the brackets' result. */
  result: Use;
}

export const IGNORED: Use = { how: "ignored", edits: [] };
export const AGGREGATE =
  /^(count(_?if|_star)?|f?sum|f?avg|mean|product|min|max|arg_?m(in|ax)\w*|m(in|ax)_by|median|mode|mad|quantile\w*|percentile\w*|(std|var|covar|regr|approx|bool)_\w+|stddev|variance|corr|histogram|list|(array|string)_agg|group_concat|listagg|first|last|any_value)$/;
const EDITS_TEXT = /^([lr]?trim|replace|translate|regexp_replace|nullif|lower|upper|nfc_normalize|strip_accents|case)$/;
const PASSES_ON = /^(|not|coalesce|ifnull|if|first|last|any_value|lag|lead|(first|last|nth)_value|list|array_agg)$/;
const TAKES_ANY_TYPE =
  /^(min|max|arg_?m\w+|m(in|ax)_by|median|mode|(quantile|percentile|approx|histogram)\w*|greatest|least|in)$/;
const KEEPS_NULL = /^(year|quarter|month|week|day|extract|date_?(part|trunc)|strftime|abs|round)$/;
const BY_CLAUSE: Record<string, Use["how"]> = {
  select: "shown",
  set: "shown",
  values: "shown",
  group: "grouped",
  partition: "grouped",
  distinct: "grouped",
};

/** Returns the use of the expression that has the words from `first` to `last`. */
export function useOf(words: Word[], first: number, last: number, around: Surroundings): Use {
  const { call, clause, result } = around;
  // `total.max()` means `max(total)`.
  if (words[last + 1]?.word === "." && words[last + 3]?.word === "(")
    return { how: TAKES_ANY_TYPE.test(words[last + 2]?.word ?? "") ? "computed" : "text", edits: [] };
  if (call === "cast" || call === "strptime") return { how: "text", edits: [] };
  if (clause === "set" && call === undefined) {
    if (words[last + 1]?.word === "=") return IGNORED;
    if (/^(,|from|where|when|;|)$/.test(words[last + 1]?.word ?? "")) return { how: "shown", edits: [] };
  }
  const operand = asOperand(words, first, last);
  // A test within another expression, such as CASE or NOT, does not by itself decide which rows are kept.
  const isCondition = call === undefined || (call === "" && result.how === "computed" && !result.keeps);
  if (operand) return isCondition ? operand : withoutKeeps(operand);
  if (call === undefined && clause === "using") return { how: "grouped", edits: [], keeps: "some" };
  if (call === undefined || clause !== "") return { how: BY_CLAUSE[clause] ?? "computed", edits: [] };
  // A search for the cells that do not convert is about their text.
  if (call === "try_cast" || call === "try_strptime")
    return { ...result, how: result.how === "counted" || call === "try_strptime" ? "text" : "tried", edits: [] };
  if (call === "count") return { how: "counted", edits: [] };
  if (KEEPS_NULL.test(call) && result.keeps) return { how: "text", edits: [], keeps: "any" };
  if (call === "typeof") return IGNORED;
  if (EDITS_TEXT.test(call)) return { ...result, edits: [...new Set([...result.edits, call])] };
  if (PASSES_ON.test(call)) return call === "" ? result : withoutKeeps(result);
  // Any other function either takes text, or makes DuckDB refuse a column of text.
  return { how: TAKES_ANY_TYPE.test(call) ? "computed" : "text", edits: [] };
}

function withoutKeeps({ keeps: _, ...use }: Use): Use {
  return use;
}

function asOperand(words: Word[], first: number, last: number): Use | undefined {
  const word = (at: number) => words[at]?.word ?? "";
  const [before, after] = [word(first - 1), [1, 2, 3, 4].map((step) => word(last + step)).join(" ")];
  const use = (how: Use["how"], keeps?: Use["keeps"]): Use => ({ how, edits: [], ...(keeps && { keeps }) });
  const equality = /^(= =|=|< >|! =|is (not )?distinct from|(not )?in \() /.exec(`${after} `)?.[1];
  if (equality) {
    const literals = literalsAt(words, last + 1 + equality.split(" ").length, equality.endsWith("("));
    const isPositive = /^(=|in|is not)/.test(equality) && before !== "not";
    const keeps = isPositive ? "some" : equality.startsWith("is") ? undefined : "any";
    return literals.length > 0 ? { ...use("matched", keeps), literals } : use("grouped", keeps);
  }
  if (after.startsWith(": :")) return use("text", "any");
  if (/^(is not null|notnull)/.test(after)) return use("counted", "any");
  if (/^(is null|isnull)/.test(after)) return use("counted");
  const search = /^(not )?(i?like|similar|glob|~|collate)(?!\w)/.exec(after);
  if (search) {
    const edits = /ilike|collate/.test(search[0]) ? ["lower"] : [];
    return { ...use("text", search[1] ? "any" : "some"), edits };
  }
  if (before === "|" || after.startsWith("|")) return use("text");
  if (before === "=" && !/^[<>:]$/.test(word(first - 2))) {
    const literals = literalsAt(words, first - 2, false);
    const keeps = word(first - 2) === "!" ? "any" : "some";
    return literals.length > 0 ? { ...use("matched", keeps), literals } : use("grouped", keeps);
  }
  const isOperand = /^([-+*/%<>=^]|between)$/.test(before) || /^([-+*/%<>^]|(not )?between) /.test(after);
  return isOperand ? use("computed", "any") : undefined;
}

function literalsAt(words: Word[], start: number, isList: boolean): string[] {
  const literals: string[] = [];
  for (let at = start; words[at]?.text.startsWith("'"); at += 2) {
    literals.push(unquoted(words[at]?.text ?? ""));
    if (!isList || words[at + 1]?.word !== ",") break;
  }
  return literals;
}
