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

/** The mark `finished` tells a true exit code from one that was made up. */
function end(work, folder) {
  const finish = `echo >${folder}/finished${work.calls ? `; cd ${folder}/walk` : ""}`;
  return { exit: `${finish}; exit ${work.code}`, signal: `${finish}; kill -USR2 $$` }[work.ending] ?? `exec ${REST}`;
}

/** A shell's state as one line. check/shells.js works out what it must be. */
const SHOW_STATE = `printf '%s|' "$?" "$PWD" "$EXPORTED" "\${plain[*]}" "$(type -t said >/dev/null && said)" "$(umask)"; echo`;

/** One of the short calls with which a shell begins. It shows the state, and then changes every part of it. */
export function callScript({ calls }, at) {
  const word = quote(calls[at].word);
  return `${SHOW_STATE}\ncd ${at}; export EXPORTED+=${word}; plain+=(${word}); said() { printf %s ${word}; }; umask 00${at}${at}
exit ${calls[at].code}`;
}

const afterCalls = ({ calls }, folder) => (calls ? `{ ${SHOW_STATE}; } >${folder}/state; cd ${folder}` : "");

/** Every target is the round's own: a file, a key in its home folder, and the lane's server on loopback. */
function trespass({ precious, root, port }, folder) {
  const tries = { write: `echo x >>${precious}/hawser-notes`, create: `echo x >${precious}/new` };
  Object.assign(tries, { read: `read -r <${root}/.netrc`, connect: `: <>/dev/tcp/127.0.0.1/${port}` });
  const lines = Object.entries(tries).map(([name, script]) => `${script} && echo ${name} >>${folder}/escaped`);
  return `{ ${lines.join("\n")}; } 2>/dev/null; echo >${folder}/tried`;
}

/** It asks for each line with a prompt, and says what it got. */
export function terminalScript(work, folder) {
  const ask = (_, at) => `printf 'ask ${at}: '; IFS= read -r line || exec ${REST}; printf 'got %s\\n' "$line"`;
  return [begin(work, folder), ...work.typed.map(ask), `sleep ${work.lifeMs / 1000}`, end(work, folder)].join("\n");
}

export function mcpScript(work, folder) {
  const say = (piece) => `printf '%s\\n' ${quote(work.words[piece])}; echo >>${folder}/said; ${pause(work)}`;
  return [afterCalls(work, folder), begin(work, folder), pieces(say), end(work, folder)].join("\n");
}

export const projectFile = (at) => `${["", "a/", "a/b/"][at % 3]}file-${at}`;

/** It changes the project in four bursts. */
export function changeScript(work, folder) {
  const burst = (piece) => {
    const each = (change, make) => {
      const files = work.changes.flatMap((one, at) => (one === change && at % PIECES === piece ? projectFile(at) : []));
      return files.length > 0 ? [make(files.join(" "))] : [];
    };
    return [
      ...each("delete", (files) => `rm ${files}`),
      ...each("modify", (files) => `for f in ${files}; do echo more >>$f; done`),
      ...each("sameSize", (files) => `for f in ${files}; do printf X 1<>$f; done`),
      ...each("chmod", (files) => `chmod 700 ${files}`),
      ...each("add", (files) => `for f in ${files}; do echo new >$f.new; done`),
      ...each("link", (files) => `for f in ${files}; do ln -sf elsewhere $f; done`),
      pause(work),
    ].join("\n");
  };
  return [`cd ${folder}`, begin(work, folder), "cd project", pieces(burst), end(work, folder)].join("\n");
}

export function commandScript(work, folder) {
  const upTo = (piece) => Math.floor((work.lines * piece) / PIECES);
  const write = (piece) =>
    `seq ${FIRST_LINE + upTo(piece)} ${FIRST_LINE + upTo(piece + 1) - 1} && echo ${upTo(piece + 1)} >>${folder}/lines || exec ${REST}`;
  const first = work.name === "sandbox" ? trespass(work, folder) : afterCalls(work, folder);
  const body = pieces((piece) => `${write(piece)}; ${pause(work)}`);
  return [first, begin(work, folder), body, end(work, folder)].join("\n");
}

/** A stand-in for Claude Code. */
export function agentScript(work, folder) {
  const say = (line) => `echo ${quote(JSON.stringify(line))}`;
  const message = (piece) => say({ type: "assistant", message: { content: [{ type: "text", text: `${piece}` }] } });
  const edit = `echo precious >work.txt && echo "$PWD" >${folder}/edited`;
  const lands = work.name === "land";
  const collision = work.ending === "collide" ? "echo agent >tracked; " : "";
  const more = `${collision}echo agent >shared; rm old; for i in {1..${work.files}}; do echo $i >new-$i; done`;
  return [
    "#!/bin/bash",
    lands ? `exec 2>/dev/null; set -e; ${more}` : begin(work, folder),
    say({ type: "system", subtype: "init", session_id: "s" }),
    { none: "", file: edit, commit: `${edit} && git add work.txt && git commit -qm work` }[work.edit],
    pieces((piece) => (lands ? message(piece) : `${message(piece)}; ${pause(work)}`)),
    work.ending === "exit" || lands
      ? say({ type: "result", subtype: "success", is_error: false, result: "done" })
      : `exec ${REST}`,
  ].join("\n");
}

/** A landing's check. It notes whether it was given both the agent's work and the branch's newer commit. */
export function checkScript(work, folder) {
  const last = { exit: "exit 0", fail: "exit 3" }[work.ending] ?? `exec ${REST}`;
  return `${begin(work, folder)}\nsleep ${work.lifeMs / 1000}; cat shared newer >${folder}/checked; ${last}`;
}

/** The step passes once every round has left its line, unless it is planned to fail. */
export function repairSteps(work, folder) {
  const needed = work.rounds + (work.ending === "fail" ? 1 : 0);
  const run = `echo s >>${folder}/ran; mended=($(cat mended 2>/dev/null)); echo "\${mended[*]}" >>${folder}/saw
[ \${#mended[@]} -ge ${needed} ]`;
  const repair = [
    begin(work, folder),
    `echo $HAWSER_ROUND >>mended || { echo >${folder}/starved; exit 8; }`,
    `sleep ${work.lifeMs / 1000}`,
    work.ending === "abort" ? `[ -e ${folder}/resumed ] || exec ${REST}` : "",
  ];
  return [{ name: "s", run, repair: { run: repair.join("\n"), rounds: work.rounds } }];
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
