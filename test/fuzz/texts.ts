// The parts from which fuzzed SQL and output are made.
import { DIALECTS } from "../../src/sql/lex.js";
import { DIALECT as clickzetta } from "../../src/sql/server/clickzetta/syntax.js";
import { dialectOf, DIALECT as mysql } from "../../src/sql/server/mysql/dialect.js";
import { DIALECT as postgres } from "../../src/sql/server/postgres/dialect.js";

export const ALL_DIALECTS = { ...DIALECTS, clickzetta, mysql, postgres, mysql9: dialectOf("mssql", true) };

export const SQL_PARTS = [
  ...";;;'\"`[]()\\$#.@,a1 \n\r\t\0\ufeff😀",
  ..."--|-- |/*|*/|/*!|$$|$a$|E'|r'|''|\r\n|insert |returning |create trigger |begin |end |case |if ".split("|"),
  ..."\ndelimiter |\ndelimiter $$\n|set |sql_mode=|'ansi'|set standard_conforming_strings=off;".split("|"),
];

export const OUTPUT_PARTS = [
  ..."\x1b\x07\r\n\b\0\t\x9b[]\\;:?mGH01a %.=#>/-é😀⠋\ufffd_",
  ..."\x1b[|\x1b]|\x1b\\|\x1bP|\x1b[1G|\x1b[31m|\x1b[2C|\x1b]8;;|\r\n|,000|...| MiB".split("|"),
];
