// Assertion 5, for shells: each call found the state that the calls before it left.

/** The line that a script must show after this many calls. */
function stateAfter(round, work, count) {
  const done = work.calls.slice(0, count);
  const [words, last] = [done.map(({ word }) => word), work.state === "full" && done.at(-1)];
  const folder = [`${round.stage.folderOf(work)}/walk`, ...done.keys()].join("/");
  const umask = last ? `00${count - 1}${count - 1}` : "0022";
  return `${last ? last.code : 0}|${folder}|${words.join("")}|${last ? words.join(" ") : ""}|${last ? last.word : ""}|${umask}|`;
}

export function checkShellState(round, work) {
  const shown = [
    ...round.owner.heard("called", work).map(({ text }) => text.replace(/\n$/, "")),
    ...round.stage.marks(work, "state"),
  ];
  // A call may warn that its changes were not kept. Only a fault can excuse that.
  const isDropped = ({ warnings = [] }) => warnings.includes("STATE_NOT_CAPTURED") && round.landed.length > 0;
  const dropped = round.owner.heard("called", work).findIndex(isDropped);
  if (dropped >= 0) round.notes.add("a shell warned that it did not keep a call's state");
  for (const [at, line] of shown.slice(0, dropped < 0 ? undefined : dropped + 1).entries()) {
    const expected = stateAfter(round, work, at);
    if (line !== expected) return round.fail(5, `${work.name}: call ${at + 1} found ${line}, and not ${expected}`);
  }
}
