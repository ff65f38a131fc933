// Explains a SQL statement that met the sandbox. A helper outlives its statements, so its keeper's list of refusals
// comes too late. This file looks at the paths that the statement names instead. It explains, and is no limit by itself.
import { homedir } from "node:os";
import { basename, resolve } from "node:path";
import type { Steps } from "../../output/in-turns.js";
import { realPath } from "../../sandbox/paths.js";
import { accessTo } from "../../sandbox/rules.js";
import type { Denial } from "../../sandbox/types.js";
import { DIALECTS, STEP_TOKENS, tokenGroups, tokens } from "../../sql/lex.js";
import { type FileLimit, mayRead, mayWrite, refusalOf, refusedFileError } from "../../sql/local/file-limit.js";
import { denialPart } from "../denials.js";
import type { ToolSession } from "../session.js";
import type { ToolResult } from "../tool-result.js";

const MAX_PATHS = 20;
/** An explanation looks for paths only among the first tokens of a script. */
const MAX_EXPLAINED_TOKENS = 50_000;
const MAX_PATH_CHARACTERS = 4096;
const REMOTE = /^(?!file:)[a-z][a-z\d]*:\/\//i;
/** The words before the path in COPY TO, EXPORT DATABASE, ATTACH and VACUUM INTO. */
const BEFORE_WRITTEN = /^(to|database|attach|into|exists)$/i;
const NAME_OPTION = /^['"]?(filename_pattern|file_extension)['"]?$/;
const PLAIN_NAME = /^'[\w{][\w{}.-]*'[,)]$/;
const CANNOT_WRITE = /read-only file system|permission denied|unable to open|failed to create|resource busy/i;

interface NamedPath {
  text: string;
  isWritten: boolean;
}

interface SqlInput {
  sql: string;
  params?: unknown[] | undefined;
}

/** Adds the paths that the sandbox keeps from the SQL to a failure, or to a result that has no rows. */
export function withDenials<Report extends ToolResult>(report: Report, input: SqlInput, session: ToolSession): Report {
  const { sandbox } = session.settings;
  if (!sandbox) return report;
  const code = report.error?.code;
  if (
    code !== undefined &&
    !/^(QUERY_FAILED|CONNECTION_FAILED|DATABASE_NOT_FOUND|TABLE_NOT_FOUND|READ_ONLY)$/.test(code)
  )
    return report;
  const named = namedPaths(input);
  if (report.error?.path) named.push({ text: report.error.path, isWritten: false });
  const rules = sandbox.shells?.rules();
  if (!rules) return sandbox.limit ? withRefusals(report, named, sandbox.limit, session.cwd) : report;
  const found = new Map<string, Denial>();
  for (const { text, isWritten } of named.filter(({ text }) => !REMOTE.test(text))) {
    const target = targetOf(text, session.cwd);
    const access = accessTo(rules, target);
    if (isWritten && access !== "write" && CANNOT_WRITE.test(report.note)) found.set(target, { kind: "write", target });
    else if (access === "none") found.set(target, { kind: "read", target });
  }
  const { denials, notes } = denialPart(found.size > 0 ? [...found.values()] : undefined, session);
  if (code && (named.some(({ text }) => REMOTE.test(text)) || /extension/i.test(report.note)))
    notes.push("In the sandbox, a local database has no network, and loads no extension.");
  return { ...report, ...(denials && { denials }), note: [report.note, ...notes].join("\n") };
}

/** An engine does not see what the kernel hides, and reports a missing file or a missing extension instead. */
function withRefusals<Report extends ToolResult>(
  report: Report,
  named: { text: string }[],
  limit: FileLimit,
  cwd: string,
): Report {
  if (report.note.includes(limit.option)) return report;
  // DuckDB itself refuses a path that is plainly outside, so in a statement that succeeded such a string was a value.
  const isAtFault = (text: string) =>
    report.error ? report.note.includes(basename(text)) : mayRead({ ...limit, hidden: [] }, resolve(cwd, text));
  const paths = named.flatMap(({ text }) => (!REMOTE.test(text) && isAtFault(text) ? targetOf(text, cwd) : []));
  const refused = paths.find((path) => !mayRead(limit, path));
  const notes = refused === undefined ? [] : [refusalOf(limit, refused)];
  if (report.error && /extension/i.test(report.note))
    notes.push(
      `A local database has no network here, and loads no extension. It reads only the working directory and the folders of ${limit.option}.`,
    );
  return { ...report, note: [report.note, ...notes].join("\n") };
}

/** The kernel's sandbox would move such a file aside only after the statement had succeeded. */
export function* refuseProtectedWrites(sql: string, { settings: { sandbox }, cwd }: ToolSession): Steps<void> {
  const limit = sandbox?.limit;
  if (!limit || !/\b(copy|export|attach)\b/i.test(sql)) return;
  const parentheses = { depth: 0 };
  for (const group of tokenGroups(sql, DIALECTS.duckdb)) {
    if (sql.length > STEP_TOKENS) yield;
    if (copiesToComputedPath(group, parentheses))
      throw refusedFileError(
        `SQL is kept to the working directory and the folders of ${limit.option}, so COPY TO takes only a plain path in quotes, and a plain name as its filename_pattern or file_extension.`,
      );
    for (const { text } of literalsIn(group).filter((named) => named.isWritten && mayBePath(named))) {
      // Each name in the path costs a system call.
      yield;
      const path = targetOf(text, cwd);
      if (mayRead(limit, path) && !mayWrite(limit, path)) throw refusedFileError(refusalOf(limit, path), path);
    }
  }
}

/** `parentheses` carries their depth from one group of tokens to the next. */
function copiesToComputedPath(group: string[], parentheses: { depth: number }): boolean {
  const words = group.map((text) => text.toLowerCase());
  let isCopy = false;
  for (const [at, word] of words.entries()) {
    // These options become a part of the path.
    if (isCopy && NAME_OPTION.test(word) && !PLAIN_NAME.test(`${words[at + 1]}${words[at + 2]}`)) return true;
    if (word === "(") parentheses.depth++;
    else if (word === ")") parentheses.depth--;
    else if (word === ";") isCopy = false;
    else if (parentheses.depth > 0) continue;
    else if (word === "copy" && /^(;|as|explain|analy[sz]e|\))$/.test(words[at - 1] ?? ";")) isCopy = true;
    // The TO of COPY FROM DATABASE names no file.
    else if (word === "from") isCopy = false;
    else if (isCopy && word === "to" && (!/^['"]/.test(words[at + 1] ?? "'") || /^['".]/.test(words[at + 2] ?? "")))
      return true;
  }
  return false;
}

function namedPaths({ sql, params = [] }: SqlInput): NamedPath[] {
  const first: string[] = [];
  for (const { text } of tokens(sql, DIALECTS.duckdb)) if (first.push(text) === MAX_EXPLAINED_TOKENS) break;
  const values = params.flatMap((text) => (typeof text === "string" ? { text, isWritten: false } : []));
  return [...literalsIn(first), ...values].filter(mayBePath).slice(0, MAX_PATHS);
}

/** Leaves out the strings that are too long to be a path, even if every character is a doubled quote. */
function literalsIn(texts: string[]): NamedPath[] {
  const literals: NamedPath[] = [];
  for (const [at, text] of texts.entries()) {
    if (!/^['"]/.test(text) || text.length > 2 * MAX_PATH_CHARACTERS) continue;
    literals.push({
      text: text.slice(1, -1).replaceAll("''", "'"),
      isWritten: BEFORE_WRITTEN.test(texts[at - 1] ?? ""),
    });
  }
  return literals;
}

function mayBePath({ text }: NamedPath): boolean {
  return text.length < MAX_PATH_CHARACTERS && /[./]/.test(text) && !/\p{Cc}/u.test(text);
}

/** A pattern stands for the folder in which it starts. */
function targetOf(text: string, cwd: string): string {
  const path = text.replace(/^file:(\/\/)?([^?]*).*/, "$2").replace(/[^/]*[*?[].*/, "");
  return realPath(resolve(cwd, path.replace(/^~(?=\/)/, homedir)));
}
