// Lets owners take turns at something that they share. A turn that a dead owner held is free.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../core/async.js";
import { backoff } from "../core/backoff.js";
import { ignoreErrno } from "../core/errors.js";
import { newTreeMarker, ownerId } from "../core/identity.js";
import { describeOwner, judgeOwner } from "./liveness.js";

const LONGEST_PAUSE_MS = 40;

export interface TurnOptions {
  /** The state folder, in which this owner must hold a lock, so that others can tell whether it is alive. */
  home: string;
  timeoutMs: number;
  signal?: AbortSignal | undefined;
}

/**
 * Each claim is a file in `folder`, and the turn belongs to whoever finds no other claim beside its own. After
 * `timeoutMs`, this rejects with the errno `EBUSY` and a message that completes a sentence.
 */
export async function takeTurn(folder: string, { home, timeoutMs, signal }: TurnOptions): Promise<Disposable> {
  const own = newTreeMarker();
  const release = () => rmSync(join(folder, own), { force: true });
  const deadline = performance.now() + timeoutMs;
  let holder = "another call";
  for (let tries = 1; tries <= 2 || performance.now() < deadline; tries++) {
    signal?.throwIfAborted();
    const claims = claim(folder, own);
    if (claims?.length === 1) return { [Symbol.dispose]: release };
    release();
    for (const other of claims?.filter((name) => name !== own) ?? []) {
      if (other.startsWith(`${ownerId()}.`)) continue;
      const fate = await judgeOwner(other, home);
      if (fate.is === "gone") rmSync(join(folder, other), { force: true });
      else holder = fate.is === "alive" ? describeOwner(fate.owner) : `${join(folder, other)} (${fate.why})`;
    }
    await sleep(backoff(tries, 1, LONGEST_PAUSE_MS, 1));
  }
  throw Object.assign(new Error(`${holder} has kept its turn for more than ${timeoutMs / 1000} s`), { code: "EBUSY" });
}

/** Returns all claims, or `undefined` if the folder was missing. Its last user may remove it at any time. */
function claim(folder: string, name: string): string[] | undefined {
  try {
    writeFileSync(join(folder, name), "", { mode: 0o600 });
    return readdirSync(folder);
  } catch (error) {
    ignoreErrno("ENOENT")(error);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return undefined;
  }
}
