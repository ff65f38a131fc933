import type { Warning } from "../core/errors.js";
import { redactString } from "./redact.js";

const MAX_CHARACTERS = 1024 * 1024;

export const ANSWER_CUT: Warning = {
  code: "ANSWER_CUT",
  message: `The agent wrote a text of more than ${MAX_CHARACTERS} characters, so hawser kept only its end. Have the agent write such a text to a file.`,
};

/** A text that arrives in pieces. Only the end of a very long text is kept. */
export class GrowingText {
  isCut = false;
  #text = "";
  readonly #secrets: readonly string[];

  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
  }

  push(piece: string): void {
    this.#text += piece;
    if (this.#text.length > 2 * MAX_CHARACTERS) this.#cut();
  }

  end(): string {
    if (this.#text.length > MAX_CHARACTERS) this.#cut();
    return this.#text;
  }

  /** Secrets are hidden first, because a cut could leave a part of one that nothing would recognise. */
  #cut(): void {
    const hidden = redactString(this.#text, this.#secrets);
    this.isCut ||= hidden.length > MAX_CHARACTERS;
    this.#text = hidden.slice(-MAX_CHARACTERS).replace(/^[\udc00-\udfff]/, "");
  }
}
