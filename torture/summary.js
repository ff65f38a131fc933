/** The campaign's figures, as text. */
export function summarize(results) {
  const all = (field) => results.flatMap((result) => result[field]);
  const [works, drawn, landed] = [all("works"), all("drawn"), all("landed")];
  const failed = results.filter(({ violations }) => violations.length > 0);
  const row = (name, ...cells) => name.padEnd(28) + cells.map((cell) => `${cell}`.padStart(10)).join("");
  const inWords = (names) => tally(names).map(([name, count]) => `${name} ${count}`);
  return [
    "Work, and how it ended",
    ...tally(works.map(({ kind }) => kind)).map(([kind, count]) => {
      const causes = works.filter((work) => work.kind === kind).map(({ cause }) => cause.replace(/ (\d|SIG).*/, ""));
      return `  ${kind} ${count}: ${inWords(causes).join(", ")}`;
    }),
    row("Fault", "drawn", "landed", "in flight"),
    ...tally(drawn).map(([name, count]) => {
      const these = landed.filter((fault) => fault.name === name);
      return row(`  ${name}`, count, these.length, these.filter(({ inFlight }) => inFlight).length);
    }),
    "Rounds in which",
    ...tally(all("notes")).map(([note, count]) => `  ${note}: ${count}`),
    `${results.length} rounds, ${failed.length} failed`,
  ].join("\n");
}

function tally(names) {
  return [...new Set(names)].sort().map((name) => [name, names.filter((one) => one === name).length]);
}
