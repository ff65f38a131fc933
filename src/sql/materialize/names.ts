import type { Warning } from "../../core/errors.js";

/** DuckDB takes two names for one if they differ only in the case of ASCII letters. */
export function folded(name: string): string {
  return name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** The first to have a name keeps it, so a made-up `id_2` never displaces a real one. */
export function uniqueNames(given: readonly string[]): { names: string[]; warnings: Warning[] } {
  const reserved = new Set(given.map(folded));
  const used = new Set<string>();
  const changes: string[] = [];
  const names = given.map((original, at) => {
    const stem = original.replaceAll("\0", "") || `column${at + 1}`;
    const isTaken = (name: string) => used.has(folded(name)) || (name !== original && reserved.has(folded(name)));
    let name = stem;
    for (let count = 2; isTaken(name); count++) name = `${stem}_${count}`;
    used.add(folded(name));
    if (name !== original) changes.push(`column ${at + 1} (${JSON.stringify(original)}) is ${JSON.stringify(name)}`);
    return name;
  });
  const message = `To give each a name of its own, ${changes.join(", ")}.`;
  return { names, warnings: changes[0] ? [{ code: "COLUMN_RENAMED", message }] : [] };
}
