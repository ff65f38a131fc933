// Finds any number of secrets in one pass, in linear time, by the method of Aho and Corasick.

/** For this many secrets, the runtime's own search rules out most output much faster than the automaton can. */
const MAX_HEADS = 32;
const HEAD_BYTES = 16;

export interface FoundSecrets {
  /** The start and end of each secret, in order. Secrets that overlap are one range. */
  ranges: [number, number][];
  /** The earliest position from which the rest of the bytes is the start of a secret, or else their length. */
  partialAt: number;
}

const finders = new WeakMap<readonly string[], { secrets: string[]; finder: SecretFinder }>();

/** A state is a start of some secret, and state 0 is the empty one. */
export class SecretFinder {
  readonly #heads: Buffer[] | undefined;
  readonly #fromStart = new Int32Array(256);
  /** Most states have one way on. This holds the first of each, as `next * 256 + byte`, or else 0. */
  readonly #firstEdge = [0];
  /** The other ways on. The key is `state * 256 + byte`. */
  readonly #edges = new Map<number, number>();
  /** For each state, its longest proper ending that is a state too. */
  readonly #fallback = [0];
  /** For each state, the length of the longest secret that it ends with. */
  readonly #whole = [0];
  /** For each state, the length of its longest ending that more bytes could make into a secret. */
  readonly #partial = [0];

  /** Reuses the finder of a list, unless the list has changed. */
  static of(secrets: readonly string[]): SecretFinder {
    const known = finders.get(secrets);
    const isSame = known?.secrets.length === secrets.length && known.secrets.every((old, at) => old === secrets[at]);
    if (known && isSame) return known.finder;
    const finder = new SecretFinder(secrets.filter((secret) => secret !== "").map((secret) => Buffer.from(secret)));
    finders.set(secrets, { secrets: [...secrets], finder });
    return finder;
  }

  private constructor(secrets: Buffer[]) {
    this.#heads = secrets.length > MAX_HEADS ? undefined : secrets.map((secret) => secret.subarray(0, HEAD_BYTES));
    // All secrets grow by one byte at a time, so that every shorter state is complete before it is used.
    let growing = secrets.map((secret) => ({ secret, state: 0 }));
    for (let length = 1; growing.length > 0; length++) {
      for (const one of growing) one.state = this.#extend(one.state, one.secret[length - 1] as number);
      for (const { secret, state } of growing) (secret.length === length ? this.#whole : this.#partial)[state] = length;
      growing = growing.filter(({ secret }) => secret.length > length);
    }
  }

  find(bytes: Buffer): FoundSecrets {
    const ranges: [number, number][] = [];
    const [fromStart, whole] = [this.#fromStart, this.#whole];
    let state = 0;
    for (let at = this.#firstCandidate(bytes); at < bytes.length; at++) {
      const byte = bytes[at] as number;
      state = state === 0 ? (fromStart[byte] as number) : this.#step(state, byte);
      if (whole[state] === 0) continue;
      let start = at + 1 - (whole[state] as number);
      while ((ranges.at(-1)?.[1] ?? 0) > start) start = Math.min(start, ranges.pop()?.[0] ?? start);
      ranges.push([start, at + 1]);
    }
    return { ranges, partialAt: bytes.length - (this.#partial[state] as number) };
  }

  #firstCandidate(bytes: Buffer): number {
    if (!this.#heads) return 0;
    const found = this.#heads.map((head) => bytes.indexOf(head)).filter((at) => at >= 0);
    return Math.min(Math.max(bytes.length - HEAD_BYTES, 0), ...found);
  }

  #next(state: number, byte: number): number | undefined {
    const first = this.#firstEdge[state] as number;
    if (first === 0) return undefined;
    return (first & 255) === byte ? first >> 8 : this.#edges.get(state * 256 + byte);
  }

  #step(from: number, byte: number): number {
    for (let state = from; state !== 0; state = this.#fallback[state] as number) {
      const next = this.#next(state, byte);
      if (next !== undefined) return next;
    }
    return this.#fromStart[byte] as number;
  }

  #extend(parent: number, byte: number): number {
    const known = this.#next(parent, byte);
    if (known !== undefined) return known;
    const fallback = parent === 0 ? 0 : this.#step(this.#fallback[parent] as number, byte);
    const state = this.#fallback.push(fallback) - 1;
    this.#whole.push(this.#whole[fallback] as number);
    this.#partial.push(this.#partial[fallback] as number);
    this.#firstEdge.push(0);
    if (this.#firstEdge[parent] === 0) this.#firstEdge[parent] = state * 256 + byte;
    else this.#edges.set(parent * 256 + byte, state);
    if (parent === 0) this.#fromStart[byte] = state;
    return state;
  }
}
