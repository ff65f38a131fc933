// npm run bench -- latency ballast stall | node bench/chart.js > docs/speed.svg
import { text } from "node:stream/consumers";

const PANELS = [/back to back$/, /50 ms apart$/, /1 GiB$/, /event-loop stall/];
const RUNNERS = ["hawser", "Bun.spawn", "spawn", "tinyexec", "execa", "zx"];
const [PANEL_WIDTH, PANEL_HEIGHT, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP] = [430, 190, 84, 260, 24, 36];

const sections = (await text(process.stdin)).split(/^### /m).map((section) => section.split("\n"));
const panels = PANELS.map((pattern) => {
  const lines = sections.find(([title]) => pattern.test(title));
  if (!lines) throw new Error(`The benchmark's output has no section like ${pattern}.`);
  const cellsOf = (label) => lines.find((line) => line.startsWith(`| ${label} |`)).split(/ *\| */);
  const [names, times] = [cellsOf("ms"), cellsOf("Least favourable")];
  const rows = RUNNERS.map((name) => [name, Number(times[names.indexOf(name)])]);
  return { title: lines[0], rows: rows.sort(([, a], [, b]) => a - b) };
});

function bar([name, ms], at, rows) {
  const [y, width, ours] = [TOP + at * ROW_HEIGHT, (ms / rows.at(-1)[1]) * BAR_WIDTH, name === "hawser"];
  const weight = ours ? ' font-weight="bold"' : "";
  return `<text x="${LABEL_WIDTH - 8}" y="${y + 13}" text-anchor="end"${weight}>${name}</text>
<rect x="${LABEL_WIDTH}" y="${y}" width="${width.toFixed(1)}" height="17" fill="${ours ? "#0b6bcb" : "#aab2bd"}"/>
<text x="${(LABEL_WIDTH + width + 5).toFixed(1)}" y="${y + 13}"${weight}>${ms.toFixed(2)} ms</text>`;
}

const groups = panels.map(
  ({ title, rows }, at) => `<g transform="translate(${8 + (at % 2) * PANEL_WIDTH} ${(at >> 1) * PANEL_HEIGHT})">
<text y="24" font-weight="bold" font-size="12">${title.replaceAll("`", "")}</text>
${rows.map(bar).join("\n")}
</g>`,
);
const [width, height] = [2 * PANEL_WIDTH + 16, 2 * PANEL_HEIGHT + 28];
console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>The times of hawser and its peers, in milliseconds</title>
<rect width="100%" height="100%" fill="#fff"/>
${groups.join("\n")}
<text x="8" y="${height - 10}" fill="#59636e" font-size="12">hawser on its slowest runtime, and each peer on its fastest. Shorter is better. Each panel has its own scale.</text>
</svg>`);
