const MAX_SUGGESTIONS = 5;
const MAX_COMPARED_LENGTH = 128;
/** A name that holds the other ranks behind one or two typos. */
const CONTAINS = 2.5;

/** Returns the candidates whose names are nearest, best first. Letter case, spaces and underscores do not count. */
export function nearest<T>(typed: string, candidates: T[], nameOf: (candidate: T) => string): T[] {
  const wanted = simplified(typed);
  const ranked = candidates
    .map((candidate) => ({ candidate, distance: distanceOf(wanted, simplified(nameOf(candidate))) }))
    .filter(({ distance }) => distance < Infinity)
    .sort((a, b) => a.distance - b.distance);
  // Beside the same name, a name that is merely similar is noise.
  const best = ranked[0]?.distance === 0 ? ranked.filter(({ distance }) => distance === 0) : ranked;
  return best.slice(0, MAX_SUGGESTIONS).map(({ candidate }) => candidate);
}

function simplified(name: string): string {
  return name
    .slice(0, MAX_COMPARED_LENGTH)
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\s_\-\p{M}]/gu, "");
}

function distanceOf(a: string, b: string): number {
  const shorter = Math.min(a.length, b.length);
  const allowed = Math.min(Math.floor(Math.max(a.length, b.length) / 3), 3);
  const edits = Math.abs(a.length - b.length) > allowed ? Infinity : editsBetween(a, b, allowed);
  if (edits <= allowed) return edits;
  const isContained = shorter > 2 && (a.includes(b) || b.includes(a));
  return isContained ? CONTAINS + Math.abs(a.length - b.length) / MAX_COMPARED_LENGTH : Infinity;
}

/** Counts insertions, deletions, replacements and swaps of neighbours. It gives up above `limit`. */
function editsBetween(a: string, b: string, limit: number): number {
  let older: number[] = [];
  let previous = [...Array(b.length + 1).keys()];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replaced = (previous[j - 1] as number) + Number(a[i - 1] !== b[j - 1]);
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const added = Math.min(previous[j] as number, row[j - 1] as number) + 1;
      row[j] = Math.min(replaced, added, swapped ? (older[j - 2] as number) + 1 : Infinity);
    }
    if (Math.min(...row) > limit) return Infinity;
    [older, previous] = [previous, row];
  }
  return previous[b.length] as number;
}
