/** One line for each violation, with the flags that replay its round. */
export function failuresOf({ seed, round, runtime, user, landed, violations }) {
  const replay = `--seed ${seed} --round ${round} [${[runtime, user, ...landed.map(({ name }) => name)].join(", ")}]`;
  return violations.map(({ assertion, text }) => `FAILED ${assertion}: ${replay} ${text}`);
}

/** The campaign's figures, as text. */
export function summarize(results) {
  const all = (field) => results.flatMap((result) => result[field]);
  const [works, drawn, landed] = [all("works"), all("drawn"), all("landed")];
  const failed = results.filter(({ violations }) => violations.length > 0);
  const row = (name, ...cells) => name.padEnd(30) + cells.map((cell) => `${cell}`.padStart(10)).join("");
  const inWords = (names) => tally(names).map(([name, count]) => `${name} ${count}`);
  const split = (name, some) => {
    const counts = ["node", "bun", "root", "nobody"].map(
      (word) => some.filter((one) => one.runtime === word || one.user === word).length,
    );
    return row(`  ${name}`, some.length, ...counts, some.filter(({ violations }) => violations.length > 0).length);
  };
  const names = tally(works.map(({ name }) => name));
  return [
    row("Rounds with", "all", "Node", "Bun", "root", "nobody", "failed"),
    ...names.map(([name]) =>
      split(
        name,
        results.filter(({ works }) => works.some((work) => work.name === name)),
      ),
    ),
    split("any work", results),
    "Work, and how it ended",
    ...names.map(([name, count]) => {
      const causes = works.filter((work) => work.name === name).map(({ cause }) => cause.replace(/ (\d|SIG).*/, ""));
      return `  ${name} ${count}: ${inWords(causes).join(", ")}`;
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
