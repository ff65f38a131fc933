// Refuses the plain ways to use a database server's files and programs, which a read-only transaction allows.
// SQL that builds such a call from pieces gets past this, so only the login's rights are a firm limit.
import { HawserError } from "../../core/errors.js";
import { tokens } from "../../sql/lex.js";
import { DIALECT as mysql } from "../../sql/server/mysql/dialect.js";
import { DIALECT as postgres } from "../../sql/server/postgres/dialect.js";

const REACHES_OUT = {
  postgres: [
    /\b(pg_read_(?:binary_)?file|pg_stat_file|pg_ls_dir|pg_file_(?:write|rename|unlink)|lo_(?:import|export)|dblink\w*)"?\s*\(/i,
    /(?:^|[;$']|\b(?:begin|then|else|loop)\b)\s*(copy)\b[^;]*?\b(?:to|from)\s*(?:program\b|(?:e|u&)?\s*'|\$)/i,
  ],
  mysql: [
    /\b(load_file)`?\s*\(/i,
    /\b(into\s+(?:out|dump)file)\b/i,
    /\b(load\s+(?:data|xml))\b[\w\s]{0,40}\binfile\b/i,
  ],
};

export function refuseServerFiles(engine: string, sql: string): void {
  if (engine !== "postgres" && engine !== "mysql") return;
  // Comments are dropped. Strings stay, because a DO block or a function may run them.
  const text = Array.from(tokens(sql, { mysql, postgres }[engine]), (token) => token.text).join(" ");
  for (const pattern of REACHES_OUT[engine]) {
    const name = pattern.exec(text)?.[1];
    if (name === undefined) continue;
    const message = `${name.toUpperCase()} reaches files, programs or hosts from the database's server, which these tools do not allow. If those words are only text, send them in params.`;
    throw new HawserError("QUERY_FAILED", message);
  }
}
