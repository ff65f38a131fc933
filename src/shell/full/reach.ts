// Finds the functions and aliases that a script can use, so that bash need not read and report all the others. This is
// no parser. It takes every place that might begin a command for one, and gives up wherever a name might be computed.
import { BashScanner } from "./scanner.js";

/** What a command can follow. */
const START = /[\n;&|(`]|(?<![\w$-])(?:[{!]|if|then|elif|else|while|until|do|time|coproc|command|builtin)(?=[ \t])/g;
/** The same in a text with `case` or an array, where a command can also follow a closing parenthesis. */
const START_WITH_CASE = new RegExp(`${START.source}|\\)`, "g");
/** A part of a word that certainly has no blank outside its own quotes or brackets. */
const PIECE = String.raw`[^\s;&|()<>'"\`\\$]|'[^']*'|\\.|\$\w|\$[?$!#@*]|\$\{[\w#%:/@*?+=,^.[\]-]*\}|\$\(\(?[^()'"\`\\#]*\)\)?`;
const VALUE = String.raw`(?:${PIECE}|"(?:[^"\`\\$]|\\.|\$\w|\$\{[^{}"'\`\\$]*\}|\$\([^()'"\`\\#]*\))*")`;
/** An assignment, a redirection, or a flag of `command` or `time`, any of which may come before a command's name. */
const PREFIX = new RegExp(
  String.raw`[ \t]*(?:[A-Za-z_]\w*\+?=(?:${VALUE}){0,500}|\d*[<>][<>&|-]*[ \t]*(?:${VALUE}){1,500}|-[\w-]*)(?=[\s;&|()]|$)`,
  "y",
);
const NAME = /[ \t]*([^\s;&|()<>]*)([^\n;&|]{0,400})/y;
const EXPANDS = /[$`*?{[]|^~[^/]*$/;
/** One word with a slash, such as `"$HOME/bin/tool"`. */
const PATH = /^(?=.*\/)(?:"(?:\$\w|\$\{\w+\}|[\w./+-])*"|[\w./+-])+$/;
/** These run text as code, or list the functions or aliases. */
const SEES_ALL = new Set("eval source . trap compgen alias unalias mapfile readarray fc jobs coproc".split(" "));
/** These take the names of functions as arguments. */
const TAKES_NAMES = new Set(["type", "command", "unset"]);
/** These can list functions or change them, unless they begin with an assignment. */
const DECLARES = new Set(["declare", "typeset", "local", "export", "readonly"]);
/** A text that is larger takes longer to search than the state takes to load. */
const MAX_SEARCHED = 64 * 1024;

/** Returns every word that the code might use as a name, or `undefined` if the code might use any function or alias. */
export function namesIn(code: string): Set<string> | undefined {
  if (code.length > MAX_SEARCHED || /@P|BASH_ALIASES|PS4/.test(code)) return undefined;
  if (mayComputeNames(code) && (outlinesOf(code) ?? [code]).some(mayComputeNames)) return undefined;
  return new Set(readingsOf(code).flatMap((text) => withoutQuotes(text).split(/[ \t\n;&|()<>`]+/)));
}

/** Returns the code without the text that only looks like code, or `undefined` if the two cannot be told apart. */
export function outlinesOf(code: string): string[] | undefined {
  const scanner = new BashScanner(code);
  const lines: string[] = [];
  while (!scanner.isDone && scanner.isSure) {
    const { outline, documents } = scanner.line();
    lines.push(outline);
    scanner.bodies(documents);
  }
  return scanner.isSure ? [lines.join("\n"), ...scanner.inner] : undefined;
}

/** A backslash joins two lines, except in a comment or in quotes. */
function readingsOf(code: string): string[] {
  return code.includes("\\\n") ? [code, code.replaceAll("\\\n", "")] : [code];
}

function mayComputeNames(code: string): boolean {
  return readingsOf(code).some((text) => computesNames(`\n${text}`));
}

function computesNames(code: string): boolean {
  // A start can lie within the prefixes of another, as in `a=if a=if`, and reading each anew would take quadratic time.
  let charactersLeft = 8 * code.length;
  for (const start of code.matchAll(/\bcase\b|=\(/.test(code) ? START_WITH_CASE : START)) {
    let at = start.index + start[0].length;
    for (PREFIX.lastIndex = at; PREFIX.test(code); ) at = PREFIX.lastIndex;
    charactersLeft -= at - start.index;
    if (charactersLeft < 0) return true;
    NAME.lastIndex = at;
    const [, name = "", rest = ""] = NAME.exec(code) ?? [];
    if (!PATH.test(name) && isOpenEnded(withoutQuotes(name), rest)) return true;
  }
  return false;
}

function isOpenEnded(name: string, rest: string): boolean {
  if (name === "[" || name === "[[" || name === "{" || name.startsWith("#")) return false;
  // An assignment or a redirection that `PREFIX` could not pass hides the name after it.
  if (EXPANDS.test(name) || /^\w+\+?=/.test(name) || (/^\d*$/.test(name) && /^[<>]/.test(rest))) return true;
  if (TAKES_NAMES.has(name)) return EXPANDS.test(rest) || rest.length >= 400;
  if (DECLARES.has(name)) return !/^(?:[ \t]+-[aAgilnrux]+)*[ \t]+\w+(?:\+?=|[ \t]*$)/.test(rest);
  return name === "set" ? !/^[ \t]+[-+]/.test(rest) : SEES_ALL.has(name);
}

function withoutQuotes(text: string): string {
  return text.replace(/['"\\]/g, "");
}
