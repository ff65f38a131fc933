/** An engine's rules for quotes and comments, which are enough to find the end of a statement. */
export interface Dialect {
  /** The characters that open a string or a name. `[` is closed by `]`. */
  quotes: string;
  /** The quote characters within which a backslash is an escape. */
  backslashIn: string;
  /** The dialect has `$tag$…$tag$`, `E'…'` and nested comments. */
  postgres?: boolean;
  /** The dialect has `#` comments, executable `/*!` comments and `DELIMITER` lines, and needs a space after `--`. */
  mysql?: boolean;
  /** Only a line feed ends a comment. */
  commentsPassCr?: boolean;
  /** The dialect has `r'…'` strings, which have no escapes. */
  rawStrings?: boolean;
  /** The dialect has MySQL's `$tag$…$tag$`, which came with version 8.1. */
  dollarQuotes?: boolean;
  /** The delimiter that a `DELIMITER` line has set. It never opens a dollar quote. */
  delimiter?: string;
  /** Predicts the dialect after a statement. It is defined only for a server whose settings can change its quoting. */
  after?(sql: string, before: Dialect): Dialect;
  /** Hears where each token and comment begins, perhaps more than once. It may throw, to bound the lexer's work. */
  onPiece?(start: number): void;
}

/** The dialects of the local engines. A server's driver builds its own, because settings can change the rules. */
export const DIALECTS = {
  duckdb: { quotes: `'"`, backslashIn: "", postgres: true },
  sqlite: { quotes: "'\"`[", backslashIn: "", commentsPassCr: true },
} satisfies Record<string, Dialect>;

export interface Token {
  /** An executable comment counts as quoted. */
  kind: "word" | "quoted" | "sign";
  text: string;
  start: number;
  end: number;
}

/** One step of work on a long script reads about this many tokens. */
export const STEP_TOKENS = 10_000;

const SPACE = /[\s\ufeff]+/y;
const SPACE_CODE = 32;
const BACKSLASH_CODE = 92;
const WORD = /[\w\u0080-\uffff][\w$\u0080-\uffff]*/y;
const DOLLAR_TAG = /\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$/y;
const MYSQL_WORD = /[\w$\u0080-\uffff]+/y;
const MYSQL_WORD_PART = /[\w$\u0080-\uffff]{1,64}/y;
/** After `.` or `@`, a dollar sign begins a name. */
const MYSQL_DOLLAR_TAG = /(?<![.@])\$[\w\u0080-\uffff]*\$/y;
/** PostgreSQL joins two strings that have a line break between them. */
const CONTINUATION = /[ \t\f]*(?:--[^\r\n]*)?[\r\n]\s*(?:--[^\r\n]*[\r\n]\s*)*'/y;
const REST_OF_LINE = /[^\r\n]*/y;
const UP_TO_LINE_FEED = /[^\n]*/y;
const DEPENDS_ON_SESSION: Record<string, RegExp> = { postgres: /\\/, mysql: /[\\$[]/ };
const COMMENT_EDGE = /\/\*|\*\//g;
/** The ASCII characters that begin the same kind of token in every dialect, by their code. `e` and `r` can begin a string. */
const PLAIN_STARTS = Array.from({ length: 128 }, (_, code): Token["kind"] | undefined => {
  const character = String.fromCharCode(code);
  if (/[^\Wer]/i.test(character)) return "word";
  return ",();.=<>+*%|&!:?".includes(character) ? "sign" : undefined;
});

/** Skips spaces and comments. An unclosed quote or comment reaches to the end, so that the engine reports it. */
export function* tokens(sql: string, dialect: Dialect): Generator<Token> {
  for (let token = nextToken(sql, 0, dialect); token; token = nextToken(sql, token.end, dialect)) yield token;
}

export function nextToken(sql: string, from: number, dialect: Dialect): Token | undefined {
  for (let start = from; start < sql.length; ) {
    const plain = PLAIN_STARTS[sql.charCodeAt(start)];
    if (dialect.onPiece && (plain || !/\s/.test(sql.charAt(start)))) dialect.onPiece(start);
    if (plain) {
      const end = plain === "word" ? wordEnd(sql, start, dialect) : start + 1;
      return { kind: plain, text: sql.slice(start, end), start, end };
    }
    const [kind, end] = scan(sql, start, dialect);
    if (kind) return { kind, text: sql.slice(start, end), start, end };
    start = end;
  }
  return undefined;
}

/** Yields the texts of the tokens in groups, so that other work can come between. Only a semicolon ends a group early. */
export function* tokenGroups(sql: string, dialect: Dialect): Generator<string[]> {
  let group: string[] = [];
  for (let token = nextToken(sql, 0, dialect); token; token = nextToken(sql, token.end, dialect)) {
    if (group.push(token.text) < STEP_TOKENS || token.text !== ";") continue;
    yield group;
    group = [];
  }
  yield group;
}

/** Whether the server's version or settings could change where the statements of this text end. */
export function dependsOnSession(sql: string, engine: string): boolean {
  return DEPENDS_ON_SESSION[engine]?.test(sql) ?? false;
}

/** The first `count` tokens, with words in lower case. */
export function leadingWords(sql: string, dialect: Dialect, count: number): string[] {
  const words: string[] = [];
  for (let token = nextToken(sql, 0, dialect); token; token = nextToken(sql, token.end, dialect)) {
    if (words.push(token.text.toLowerCase()) === count) break;
  }
  return words;
}

export function wordSet(words: string): Set<string> {
  return new Set(words.split(/\s+/));
}

function scan(sql: string, at: number, dialect: Dialect): [Token["kind"] | undefined, number] {
  const first = sql.charAt(at);
  if ((first === " " || first === "\n") && sql.charCodeAt(at + 1) > SPACE_CODE) return [undefined, at + 1];
  const match = (pattern: RegExp) => {
    pattern.lastIndex = at;
    return pattern.test(sql) ? sql.slice(at, pattern.lastIndex) : undefined;
  };
  const two = sql.slice(at, at + 2);
  const isLineComment = dialect.mysql ? first === "#" || (two === "--" && sql.charAt(at + 2) <= " ") : two === "--";
  const skipped = isLineComment ? match(dialect.commentsPassCr ? UP_TO_LINE_FEED : REST_OF_LINE) : match(SPACE);
  if (skipped) return [undefined, at + skipped.length];
  if (two === "/*") {
    const end = commentEnd(sql, at, dialect);
    const isExecutable = dialect.mysql && /^M?!/.test(sql.slice(at + 2, at + 4));
    // Skipping an unclosed comment would silently drop the statements after it.
    return [isExecutable || end === undefined ? "quoted" : undefined, end ?? sql.length];
  }
  if (dialect.quotes.includes(first)) return ["quoted", quoteEnd(sql, at, dialect.backslashIn.includes(first))];
  if (dialect.postgres && (two === "E'" || two === "e'")) return ["quoted", escapeStringEnd(sql, at + 1, dialect)];
  if (dialect.rawStrings && /^r['"]/i.test(two))
    return ["quoted", sql.indexOf(two.charAt(1), at + 2) + 1 || sql.length];
  const tagPattern = first === "$" ? dollarTagAt(sql, at, dialect) : undefined;
  const tag = tagPattern && match(tagPattern);
  if (tag) {
    const close = sql.indexOf(tag, at + tag.length);
    return ["quoted", close < 0 ? sql.length : close + tag.length];
  }
  const end = wordEnd(sql, at, dialect);
  return end > at ? ["word", end] : ["sign", at + 1];
}

/** Returns `start` if no word begins there. */
function wordEnd(sql: string, start: number, { delimiter, mysql }: Dialect): number {
  if (delimiter) return delimitedWordEnd(sql, start, delimiter);
  const pattern = mysql ? MYSQL_WORD : WORD;
  pattern.lastIndex = start;
  return pattern.test(sql) ? pattern.lastIndex : start;
}

/** Stops soon after a delimiter such as `$$`. One long word could otherwise be read again for each statement in it. */
function delimitedWordEnd(sql: string, start: number, delimiter: string): number {
  for (let from = start; ; from = MYSQL_WORD_PART.lastIndex) {
    MYSQL_WORD_PART.lastIndex = from;
    if (!MYSQL_WORD_PART.test(sql)) return from;
    const end = MYSQL_WORD_PART.lastIndex;
    if (sql.slice(from, end + delimiter.length - 1).includes(delimiter)) return end;
  }
}

function dollarTagAt(sql: string, at: number, { postgres, dollarQuotes, delimiter = ";" }: Dialect) {
  if (postgres) return DOLLAR_TAG;
  return dollarQuotes && !sql.startsWith(delimiter, at) ? MYSQL_DOLLAR_TAG : undefined;
}

/** Backslashes also escape in the strings that continue an `E'…'`. */
function escapeStringEnd(sql: string, start: number, { onPiece }: Dialect): number {
  for (let end = quoteEnd(sql, start, true); ; end = quoteEnd(sql, CONTINUATION.lastIndex - 1, true)) {
    CONTINUATION.lastIndex = end;
    if (!CONTINUATION.test(sql)) return end;
    onPiece?.(CONTINUATION.lastIndex - 1);
  }
}

function quoteEnd(sql: string, start: number, backslash: boolean): number {
  const close = sql[start] === "[" ? "]" : sql.charAt(start);
  const closeCode = close.charCodeAt(0);
  for (let at = sql.indexOf(close, start + 1); at >= 0; at = sql.indexOf(close, at + 1)) {
    let before = at;
    while (backslash && sql.charCodeAt(before - 1) === BACKSLASH_CODE) before--;
    if ((at - before) % 2 === 1) continue;
    // Two quotes in a row stand for one, so only a run of odd length ends the string.
    const first = at;
    while (sql.charCodeAt(at) === closeCode) at++;
    if ((at - first) % 2 === 1) return at;
  }
  return sql.length;
}

function commentEnd(sql: string, start: number, { postgres: nested, onPiece }: Dialect): number | undefined {
  if (!nested) return sql.includes("*/", start + 2) ? sql.indexOf("*/", start + 2) + 2 : undefined;
  COMMENT_EDGE.lastIndex = start;
  for (let depth = 0, edge = COMMENT_EDGE.exec(sql); edge; edge = COMMENT_EDGE.exec(sql)) {
    if (edge[0] === "/*") onPiece?.(edge.index);
    depth += edge[0] === "/*" ? 1 : -1;
    if (depth === 0) return COMMENT_EDGE.lastIndex;
  }
  return undefined;
}
