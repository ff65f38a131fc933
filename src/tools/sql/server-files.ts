// Refuses the plain ways to use a database server's files and programs, which a read-only transaction allows.
// SQL that builds such a call from pieces gets past this, so only the login's rights are a firm limit.
import { HawserError } from "../../core/errors.js";
import type { Steps } from "../../output/in-turns.js";
import { STEP_TOKENS, tokenGroups } from "../../sql/lex.js";
import { DIALECT as mysql } from "../../sql/server/mysql/dialect.js";
import { DIALECT as postgres } from "../../sql/server/postgres/dialect.js";

const REACHES_OUT = {
  postgres: [
    /\b(pg_read_(?:binary_)?file|pg_stat_file|pg_ls_dir|pg_file_(?:write|rename|unlink)|lo_(?:import|export)|dblink\w*)"?\s*\(/i,
  ],
  mysql: [
    /\b(load_file)`?\s*\(/i,
    /\b(into\s+(?:out|dump)file)\b/i,
    /\b(load\s+(?:data|xml))\b[\w\s]{0,40}\binfile\b/i,
  ],
};

/** Each match takes the rest of its statement, so that no part of the text is searched twice. */
const COPY = /(?:^|[;$']|\b(?:begin|then|else|loop)\b)\s*copy\b([^;]*)/gi;
const COPY_TARGET = /\b(?:to|from)\s*(?:program\b|(?:(?:e|u&)\s*)?'|\$)/i;

export function* refuseServerFiles(engine: string, sql: string): Steps<void> {
  if (engine !== "postgres" && engine !== "mysql") return;
  // Comments are dropped. Strings stay, because a DO block or a function may run them.
  for (const group of tokenGroups(sql, { mysql, postgres }[engine])) {
    if (sql.length > STEP_TOKENS) yield;
    refuseIn(engine, group.join(" "));
  }
}

function refuseIn(engine: keyof typeof REACHES_OUT, text: string): void {
  const names = REACHES_OUT[engine].map((pattern) => pattern.exec(text)?.[1]);
  const name = names.find(Boolean) ?? (engine === "postgres" && copiesOutside(text) ? "copy" : undefined);
  if (name === undefined) return;
  const message = `${name.toUpperCase()} reaches files, programs or hosts from the database's server, which these tools do not allow. If those words are only text, send them in params.`;
  throw new HawserError("QUERY_FAILED", message);
}

function copiesOutside(text: string): boolean {
  for (const [, rest = ""] of text.matchAll(COPY)) if (COPY_TARGET.test(rest)) return true;
  return false;
}
