// The last guard against a secret in a reply. A command's output is already redacted as it arrives, but rows, paths,
// error messages and the output of a job that another client started are not.
import { redactText } from "../output/redact.js";

/** These fields hold only hawser's own words and ids, which a short secret must not damage. */
const OWN_FIELDS = new Set([
  "kind",
  "code",
  "waited",
  "waitingForInput",
  "activity",
  "ports",
  "jobId",
  "adoptedJobId",
  "checkpoint",
  "undone",
]);
/** A shorter start of a secret tells nothing, and is likely to be ordinary text. */
const MIN_CUT_CHARACTERS = 4;
const MAX_CUT_CHARACTERS = 8192;

export class Secrets {
  /** Each secret as it is, as a quoted string shows it, and as `oneLine` shows it. */
  readonly #forms: string[];

  constructor(secrets: readonly string[] = []) {
    const forms = secrets.flatMap((secret) => [secret, secret.replace(/\s+/g, " ").trim()]);
    this.#forms = [...new Set(forms.flatMap((form) => [form, JSON.stringify(form).slice(1, -1)]))].filter(Boolean);
  }

  hideInText(text: string): string {
    if (this.#forms.length === 0) return text;
    const pieces = redactText(text, this.#forms).split("…");
    return pieces.map((piece, at) => (at < pieces.length - 1 ? this.#hideCutSecret(piece) : piece)).join("…");
  }

  hideInResult<Result>(result: Result): Result {
    return this.#forms.length === 0 ? result : (this.#hideIn(result, false) as Result);
  }

  #hideIn(value: unknown, isListItem: boolean): unknown {
    if (typeof value === "string") return this.hideInText(value);
    if (Array.isArray(value)) return value.map((item) => this.#hideIn(item, true));
    // Only the rows of a query have numbers in a list.
    if (typeof value === "number" && isListItem) {
      const shown = this.hideInText(String(value));
      return shown === String(value) ? value : shown;
    }
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, field]) => [name, OWN_FIELDS.has(name) ? field : this.#hideIn(field, false)]),
    );
  }

  /** Shortening a text can leave the start of a secret before the ellipsis. */
  #hideCutSecret(piece: string): string {
    for (const form of this.#forms) {
      const start = form.slice(0, MIN_CUT_CHARACTERS);
      let at = piece.indexOf(start, Math.max(piece.length - Math.min(form.length, MAX_CUT_CHARACTERS), 0));
      while (at >= 0 && !form.startsWith(piece.slice(at))) at = piece.indexOf(start, at + 1);
      if (at >= 0) return `${piece.slice(0, at)}[redacted]`;
    }
    return piece;
  }
}
