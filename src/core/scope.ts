type Release = () => unknown;

/** Owns things until they are released: newest first, each once, and a failed one again next time. */
export class Scope {
  #releases: Release[] = [];
  #last: Promise<unknown> = Promise.resolve();

  /** Call before the thing exists. */
  defer(release: Release): void {
    this.#releases.push(release);
  }

  /** Tries every release, and resolves to the failures. */
  release(): Promise<unknown[]> {
    const failures = this.#last.then(() => this.#releaseEach());
    this.#last = failures;
    return failures;
  }

  async #releaseEach(): Promise<unknown[]> {
    const failures: unknown[] = [];
    for (const release of this.#releases.splice(0).reverse()) {
      try {
        await release();
      } catch (failure) {
        failures.push(failure);
        this.#releases.unshift(release);
      }
    }
    return failures;
  }
}

/** One failure stays itself, whatever it is. Several stand side by side, the first cause first. */
export function throwFailures(failures: readonly unknown[]): void {
  if (failures.length === 1) throw failures[0];
  if (failures.length > 1) throw new AggregateError(failures, "Cleanup failed too. The first cause is errors[0].");
}
