// A plan's work as bash. Each script leaves marks in its own folder, which tell the check what really happened.

/** Output is numbered lines of one width, so every byte is known from its offset. */
export const FIRST_LINE = 10_000_000;
export const LINE_BYTES = 9;
export const PIECES = 4;
/** The member of a tree that never ends by itself. */
export const REST = "sleep 600";

const quote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const HABITS = {
  rest: `exec ${REST}`,
  leave: "exit",
  stop: `kill -STOP $$; exec ${REST}`,
  respawn: `trap '${REST} &' TERM; while :; do ${REST} & wait $!; done`,
  swarm: `for i in {1..25}; do ${REST} & done; wait`,
};

function member({ traits, habit, children }) {
  const has = (trait, text) => (traits.includes(trait) ? text : "");
  const body = `${has("deaf", "trap '' TERM HUP INT; ")}${children.map(member).join("")}${HABITS[habit]}`;
  const start = `${has("session", "setsid ")}${has("cleared", "env -i ")}bash -c ${quote(body)} & `;
  return `${has("group", "set -m; ")}${start}${has("group", "set +m; ")}`;
}

/** Bash's own notices would mix with the numbered lines. */
const begin = ({ tree }, folder) => `exec 2>/dev/null\n${tree.map(member).join("")}\necho $$ >>${folder}/pids`;
const pause = ({ lifeMs }) => `sleep ${lifeMs / PIECES / 1000}`;
const pieces = (make) => Array.from({ length: PIECES }, (_, piece) => make(piece)).join("\n");

export function commandScript(work, folder) {
  const upTo = (piece) => Math.floor((work.lines * piece) / PIECES);
  const write = (piece) =>
    `seq ${FIRST_LINE + upTo(piece)} ${FIRST_LINE + upTo(piece + 1) - 1} && echo ${upTo(piece + 1)} >>${folder}/lines || exec ${REST}`;
  const end = { exit: `exit ${work.code}`, signal: "kill -USR2 $$" }[work.ending] ?? `exec ${REST}`;
  return [begin(work, folder), pieces((piece) => `${write(piece)}; ${pause(work)}`), end].join("\n");
}

/** A stand-in for Claude Code. */
export function agentScript(work, folder) {
  const say = (line) => `echo ${quote(JSON.stringify(line))}`;
  const message = (piece) => say({ type: "assistant", message: { content: [{ type: "text", text: `${piece}` }] } });
  const edit = `echo precious >work.txt && echo "$PWD" >${folder}/edited`;
  return [
    "#!/bin/bash",
    begin(work, folder),
    say({ type: "system", subtype: "init", session_id: "s" }),
    { none: "", file: edit, commit: `${edit} && git add work.txt && git commit -qm work` }[work.edit],
    pieces((piece) => `${message(piece)}; ${pause(work)}`),
    work.ending === "exit"
      ? say({ type: "result", subtype: "success", is_error: false, result: "done" })
      : `exec ${REST}`,
  ].join("\n");
}

/** The last step leaves a mark if the work of one before it is missing or was done twice over. */
export function pipelineSteps(work, folder, precious) {
  const step = (name, ...lines) => ({ name, run: [`echo ${name} >>${folder}/ran`, ...lines].join("\n") });
  const write = (name) => `echo ${name} >>${name}.txt || { echo >${folder}/starved; exit 8; }`;
  const first = step("a", begin(work, folder), `ln -s ${precious} link`, write("a"), `sleep ${work.lifeMs / 1000}`);
  const last = step(
    "c",
    `[ "$(cat a.txt b.txt)" = "$(printf "a\\nb")" ] || echo >${folder}/incomplete`,
    { exit: "", fail: "exit 3", abort: `[ -e ${folder}/resumed ] || exec ${REST}` }[work.ending],
  );
  const both = [first, step("b", write("b"))];
  return [...(work.parallel ? [{ parallel: both }] : both), last];
}
