import { type Steps, sliceEnd, TURN_BYTES } from "./in-turns.js";
import { SecretFinder } from "./secret-finder.js";

const REDACTED = "[redacted]";
const MARK = Buffer.from(REDACTED);
const EMPTY = Buffer.alloc(0);

/** Hides secrets in one stream of bytes, with the same result however it is split into chunks. */
export class Redactor {
  readonly #finder: SecretFinder;
  /** The end of the stream so far, where a secret may be starting. */
  #held = EMPTY;
  /** How many of the held bytes belong to a secret for which `[redacted]` has already been written. */
  #covered = 0;

  constructor(secrets: readonly string[]) {
    this.#finder = SecretFinder.of(secrets);
  }

  /** May return a view of `chunk`. */
  push(chunk: Buffer): Buffer {
    const bytes = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    const { ranges, partialAt } = this.#finder.find(bytes);
    return this.#release(bytes, ranges, partialAt);
  }

  end(): Buffer {
    return this.#release(this.#held, this.#finder.find(this.#held).ranges, this.#held.length);
  }

  /** Whether `text` has a whole secret. This leaves the stream as it is. */
  findsSecretIn(text: string): boolean {
    return this.#finder.find(Buffer.from(text)).ranges.length > 0;
  }

  /** Secrets that overlap become one `[redacted]`. */
  #release(bytes: Buffer, ranges: [number, number][], holdFrom: number): Buffer {
    const hidden = ranges.length > 0 ? Buffer.allocUnsafe(bytes.length + ranges.length * MARK.length) : EMPTY;
    let size = 0;
    let done = this.#covered;
    for (const [start, end] of ranges) {
      if (start >= holdFrom) break;
      if (start >= done) {
        size += bytes.copy(hidden, size, done, start);
        hidden.set(MARK, size);
        size += MARK.length;
      }
      done = Math.max(done, end);
    }
    const rest = bytes.subarray(done, holdFrom);
    this.#held = holdFrom < bytes.length ? Buffer.from(bytes.subarray(holdFrom)) : EMPTY;
    this.#covered = Math.max(done - holdFrom, 0);
    return size > 0 ? hidden.subarray(0, size + rest.copy(hidden, size)) : rest;
  }
}

/** Leaves any existing `[redacted]` whole. If the text was `cut` short, an end that may begin a secret is dropped. */
export function redactText(text: string, secrets: readonly string[], cut = false): string {
  return secrets.length === 0 ? text : redactWith(new Redactor(secrets), text, cut);
}

/** The same as `redactText`, in steps that each take a short time. */
export function* redactInSteps(text: string, secrets: readonly string[], size = TURN_BYTES): Steps<string> {
  if (secrets.length === 0) return text;
  const redactor = new Redactor(secrets);
  let hidden = "";
  for (let from = 0, to = 0; from < text.length; from = to) {
    if (from > 0) yield;
    to = sliceEnd(text, from + size);
    const nearby = Math.max(to - REDACTED.length + 1, from);
    const mark = text.slice(nearby, to + REDACTED.length - 1).indexOf(REDACTED);
    if (mark >= 0) to = nearby + mark + REDACTED.length;
    hidden += redactWith(redactor, text.slice(from, to), to < text.length);
  }
  return hidden;
}

/** If the text is `cut`, the redactor still holds an end that may begin a secret. */
function redactWith(redactor: Redactor, text: string, cut: boolean): string {
  const parts = text.split(REDACTED);
  const last = parts.length - 1;
  // Text that has been redacted once may have a great many parts, and one search can rule out all but the two at its ends.
  const isInsideClear = last > 1 && !redactor.findsSecretIn(text);
  function hide(part: string, index: number): string | Buffer {
    if (isInsideClear && index > 0 && index < last) return part;
    return Buffer.concat([redactor.push(Buffer.from(part)), cut && index === last ? EMPTY : redactor.end()]);
  }
  return parts.map(hide).join(REDACTED);
}

/** If `bytes` ends with the start of `secret`, returns the earliest such position. Otherwise returns the length. */
export function startOfPartial(bytes: Buffer, secret: Buffer): number {
  const first = secret.readUInt8(0);
  let at = bytes.indexOf(first, Math.max(bytes.length - secret.length + 1, 0));
  while (at >= 0 && bytes.compare(secret, 0, bytes.length - at, at) !== 0) at = bytes.indexOf(first, at + 1);
  return at < 0 ? bytes.length : at;
}
