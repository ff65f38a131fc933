// JSON.parse cannot be interrupted, and takes seconds for millions of values. So a server measures a request first.

export const MAX_JSON_DEPTH = 200;
export const MAX_JSON_VALUES = 100_000;
/** A longer member of the outermost object cannot be the request's id. */
const MAX_ID_MEMBER = 600;
const ID_MEMBER = /^\s*"id"\s*:\s*(-?\d+|"[ !#-[\]-~]*")\s*$/;
const STRING_STOP = /["\\]/g;

/** Measures one JSON-RPC message as its parts arrive, in constant memory, and finds its id. It does not validate. */
export class JsonMeter {
  /** The id of the request, if that is a whole number or plain text. */
  id: string | number | undefined;
  #depth = 0;
  #deepest = 0;
  #values = 1;
  #isInString = false;
  #isEscaped = false;
  /** The start of the current member of the outermost object. */
  #member = "";

  /** Says which limit the message is past, if any, in words that follow "The request". */
  get excess(): string | undefined {
    if (this.#deepest > MAX_JSON_DEPTH) return `is nested more than ${MAX_JSON_DEPTH} levels deep`;
    return this.#values > MAX_JSON_VALUES ? `has more than ${MAX_JSON_VALUES} values` : undefined;
  }

  push(text: string): void {
    let memberStart = 0;
    const keepMember = (end: number) => {
      this.#member += text.slice(memberStart, Math.min(end, memberStart + MAX_ID_MEMBER - this.#member.length));
      memberStart = end + 1;
    };
    for (let at = 0; at < text.length; at++) {
      if (this.#isInString) {
        at = this.#skipString(text, at);
        continue;
      }
      const character = text[at];
      if (character === '"') this.#isInString = true;
      else if (character === "{" || character === "[") {
        this.#deepest = Math.max(this.#deepest, ++this.#depth);
        if (this.#depth === 1) memberStart = at + 1;
        else this.#values++;
      } else if (character === "," || character === "}" || character === "]") {
        if (this.#depth === 1) {
          keepMember(at);
          this.#endMember();
        }
        if (character === ",") this.#values++;
        else this.#depth--;
      }
    }
    if (this.#depth > 0) keepMember(text.length);
  }

  /** Returns the index of the last character that it has taken. */
  #skipString(text: string, at: number): number {
    if (this.#isEscaped) {
      this.#isEscaped = false;
      return at;
    }
    STRING_STOP.lastIndex = at;
    if (!STRING_STOP.test(text)) return text.length;
    const stop = STRING_STOP.lastIndex - 1;
    if (text[stop] === "\\") this.#isEscaped = true;
    else this.#isInString = false;
    return stop;
  }

  #endMember(): void {
    const id = ID_MEMBER.exec(this.#member)?.[1];
    if (id !== undefined) this.id = id.startsWith('"') ? id.slice(1, -1) : Number(id);
    this.#member = "";
  }
}
