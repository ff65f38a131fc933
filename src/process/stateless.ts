// Recognises scripts such as `git status` or `npm test 2>&1 | tail`, after which bash need not report its state.

/** A word in which bash expands nothing but `~` and patterns. Any expansion with `$` could assign to a variable. */
const WORD = String.raw`(?:[\w./:,@%+=*?~^-]|'[^']*'|"[^"$\`\\]*")`;
/** The name of a command, its arguments and redirections, and the operator after it. */
const COMMAND = new RegExp(
  String.raw`[ \t\n]*([\w./+-]+)(?:[ \t](?:[ \t]|${WORD}|>&\d|>|<(?![<>]))*)?(?:&&|\|\|?|[;\n]|$)`,
  "y",
);
/** Bash's reserved words and builtins, except `echo`, `true` and `false`. Every other command is a process of its own. */
const RUNS_IN_BASH = new Set(
  `case coproc do done elif else esac fi for function if in select then time until while . alias bg bind break builtin
  caller cd command compgen complete compopt continue declare dirs disown enable eval exec exit export fc fg getopts hash
  help history jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt source
  suspend test times trap type typeset ulimit umask unalias unset wait`.split(/\s+/),
);
/** With one of these variables, or an exported function, bash runs code that is not in the script. */
const ADDS_CODE = /^(?:BASH_ENV|SHELLOPTS|BASHOPTS)=|^[^=]*=\(\) \{/;
const MAX_LENGTH = 2000;

/** Whether `script` surely leaves the directory, the variables and all else in its bash as it found them. */
export function changesNoState(script: string, env: readonly string[]): boolean {
  if (script.length > MAX_LENGTH) return false;
  for (COMMAND.lastIndex = 0; COMMAND.lastIndex < script.length; ) {
    const name = COMMAND.exec(script)?.[1];
    if (name === undefined || RUNS_IN_BASH.has(name)) return false;
  }
  return !env.some((entry) => ADDS_CODE.test(entry));
}

/** Any other path, such as `/a/../b` or `/b/`, gets its usual spelling from the report of the first script that runs there. */
export function isSpelledAsInBash(directory: string): boolean {
  return directory === "/" || !/\/\.{0,2}(?:\/|$)/.test(directory);
}
