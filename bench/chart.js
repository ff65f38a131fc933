// npm run bench -- latency ballast stall | node bench/chart.js > docs/speed.svg
import { text } from "node:stream/consumers";

const PANELS = [/^`\/bin\/true`/, /1 GiB$/, /event-loop stall/];
const [PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP] = [290, 68, 165, 24, 40];

const sections = (await text(process.stdin)).split(/^### /m).map((section) => ({
  title: section.split("\n")[0],
  rows: [...section.matchAll(/^\| (.+?) \| [\d.]+ \| ([\d.]+)× \|$/gm)].map(([, name, ratio]) => [name, Number(ratio)]),
}));
const panels = PANELS.map((pattern) => {
  const section = sections.find(({ title }) => pattern.test(title));
  if (!section) throw new Error(`The benchmark's output has no section like ${pattern}.`);
  return { ...section, rows: section.rows.filter(([name]) => name !== "floor").sort(([, a], [, b]) => a - b) };
});
const most = Math.max(...panels.flatMap(({ rows }) => rows.map(([, ratio]) => ratio)));

function bar([name, ratio], at) {
  const [y, width, ours] = [TOP + at * ROW_HEIGHT, (ratio / most) * BAR_WIDTH, name === "hawser"];
  const weight = ours ? ' font-weight="bold"' : "";
  return `<text x="${LABEL_WIDTH - 8}" y="${y + 13}" text-anchor="end"${weight}>${name}</text>
<rect x="${LABEL_WIDTH}" y="${y}" width="${width.toFixed(1)}" height="17" fill="${ours ? "#0b6bcb" : "#aab2bd"}"/>
<text x="${(LABEL_WIDTH + width + 5).toFixed(1)}" y="${y + 13}"${weight}>${ratio.toFixed(2)}×</text>`;
}

const groups = panels.map(
  ({ title, rows }, at) => `<g transform="translate(${8 + at * PANEL_WIDTH})">
<text y="24" font-weight="bold" font-size="12">${title.replaceAll("`", "")}</text>
${rows.map(bar).join("\n")}
</g>`,
);
const [width, height] = [PANELS.length * PANEL_WIDTH + 16, TOP + panels[0].rows.length * ROW_HEIGHT + 28];
console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>The times of hawser and its peers, as multiples of those of spawn</title>
<rect width="100%" height="100%" fill="#fff"/>
${groups.join("\n")}
<text x="8" y="${height - 10}" fill="#59636e" font-size="12">Time as a multiple of child_process.spawn's. Shorter is better.</text>
</svg>`);
