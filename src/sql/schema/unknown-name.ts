// Tells which failures are about a name that does not exist. It is loaded for every failure, and so imports no catalog.
import type { HawserError } from "../../core/errors.js";

export interface UnknownName {
  is: "table" | "column" | "file";
  /** The column as the message gives it. A server that speaks another language may leave it unknown. */
  column?: string | undefined;
}

/** `text` is needed only where one code covers many kinds of failure. */
interface Rule {
  is: UnknownName["is"];
  code: RegExp;
  text?: RegExp;
  column?: RegExp;
}

const RULES: Record<string, Rule[]> = {
  postgres: [
    { is: "table", code: /^(42P01|3F000)$/ },
    { is: "column", code: /^42703$/, column: /["»«]\s?(.+?)\s?["»«]|\S\.(\S+)/ },
  ],
  mysql: [
    // A user who has no rights in a schema gets 1142, whether or not the table exists.
    { is: "table", code: /^(1146|1051|1109|1049|1046|1142)$/ },
    { is: "column", code: /^(1054|1072)$/, column: /'(.+?)'(?: |$)/ },
  ],
  sqlite: [
    { is: "table", code: /^SQLITE_ERROR$/, text: /^no such (table|view): / },
    {
      is: "column",
      code: /^SQLITE_ERROR$/,
      text: /^(no such column: |table .* has no column named |cannot join using column )/,
      column: /(?:column:|named|using column) "?(.+?)"?(?: - |$)/,
    },
  ],
  duckdb: [
    { is: "table", code: /^Catalog$/, text: /^Catalog Error: (Table|View) with name / },
    { is: "file", code: /^IO$/, text: /^IO Error: No files found that match/ },
    {
      is: "column",
      code: /^Binder$/,
      text: /^Binder Error: (Referenced (update )?column |Column ".*" (does not exist|in \w+ list not found)|.* does not have a column )/,
      column: /(?:[Cc]olumn|named|with name) "(.+?)"|update column (.+) not found/,
    },
  ],
  clickzetta: [
    { is: "table", code: /^CZLH-42000$/, text: /table or view not found/ },
    { is: "column", code: /^CZLH-42000$/, text: /cannot resolve column/, column: /column '(.+?)'/ },
  ],
};

export function unknownNameOf(engine: string, { serverCode = "", message }: HawserError): UnknownName | undefined {
  const [line = ""] = message.split("\n", 1);
  const rule = RULES[engine]?.find(({ code, text }) => code.test(serverCode) && text?.test(line) !== false);
  return rule && { is: rule.is, column: rule.column?.exec(line)?.slice(1).find(Boolean) };
}
