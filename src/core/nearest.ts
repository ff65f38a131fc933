/** The candidate that differs by letter case, by its ending, or by one slip of the fingers. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const typed = word.toLowerCase();
  const shortened = (text: string) => [text, ...Array.from(text, (_, at) => text.slice(0, at) + text.slice(at + 1))];
  const isNear = (meant: string) =>
    (Math.min(typed.length, meant.length) > 2 && (meant.startsWith(typed) || typed.startsWith(meant))) ||
    (Math.abs(typed.length - meant.length) < 2 && shortened(typed).some((form) => shortened(meant).includes(form)));
  return (
    candidates.find((candidate) => candidate.toLowerCase() === typed) ??
    candidates.find((candidate) => isNear(candidate.toLowerCase()))
  );
}
