// Prints results as Markdown. A missed target sets the exit code.

export function table(title, header, rows) {
  const lines = [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}

export function compare(title, times, base, target) {
  const ratio = (name) => times[name] / times[base];
  const rows = Object.keys(times).map((name) => [name, times[name].toFixed(2), `${ratio(name).toFixed(3)}×`]);
  table(title, ["", "ms", `to ${base}`], rows);
  verdict(`The target is at most ${target}×`, ratio("hawser") <= target);
}

export function verdict(claim, met) {
  console.log(`\n${claim}: ${met ? "met" : "MISSED"}.`);
  if (!met) process.exitCode = 1;
}
