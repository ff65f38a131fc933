// Remembers which checkpoints are those of one session's commands.
import { settled } from "../../core/settle.js";
import { storedCheckpoint } from "../../exec/describe.js";
import type { Job } from "../../exec/job-types.js";
import type { Result } from "../../exec/types.js";
import type { Shell } from "../../shell/types.js";

const MAX_REMEMBERED = 10_000;

export class OwnCheckpoints {
  readonly #ids = new Set<string>();
  /** The jobs that hold the leftovers of the session's commands. Each has a checkpoint of its own. */
  readonly #adoptingJobIds = new Set<string>();

  /** A command counts once it has ended, even if no answer has told of that. */
  follow(job: Job): void {
    void settled(job.result.then((result) => this.add(result)));
  }

  add(result: Pick<Result, "checkpoint"> & Partial<Pick<Result, "leftovers">>): void {
    if (result.checkpoint === undefined) return;
    remember(this.#ids, storedCheckpoint(result));
    remember(this.#adoptingJobIds, result.leftovers?.find(({ fate }) => fate === "adopted")?.jobId);
  }

  async ids(shell: Shell): Promise<ReadonlySet<string>> {
    for (const job of this.#adoptingJobIds.size > 0 ? await shell.jobs() : []) {
      if (!this.#adoptingJobIds.has(job.id) || (await job.status()).running) continue;
      this.#adoptingJobIds.delete(job.id);
      await settled(job.result.then((result) => this.add(result)));
    }
    return this.#ids;
  }
}

function remember(ids: Set<string>, id: string | undefined): void {
  if (id !== undefined) ids.add(id);
  const [oldest] = ids;
  if (oldest !== undefined && ids.size > MAX_REMEMBERED) ids.delete(oldest);
}
