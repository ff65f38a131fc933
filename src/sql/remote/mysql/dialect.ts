import { type Dialect, leadingWords } from "../../lex.js";

export const DIALECT: Dialect = { quotes: "'\"`", backslashIn: `'"`, mysql: true, commentsPassCr: true };

const PURPOSES = [
  ["read", /^(select|with|table|values|show|explain|describe|desc|\()( |$)/],
  ["change", /^(insert|update|delete|replace|load)( |$)/],
  ["bracket", /^((begin|commit|rollback)( work)?|start transaction( read only| ,| with consistent snapshot)*)$/],
] as const;

export type Purpose = (typeof PURPOSES)[number][0] | "other";

/** A guess from the first words. What may be written is for the server to say. */
export function purposeOf(sql: string): Purpose {
  const opening = leadingWords(sql, DIALECT, 9).join(" ");
  return PURPOSES.find(([, pattern]) => pattern.test(opening))?.[0] ?? "other";
}
