import { noLeaseSupport } from "../exec/command-leases.js";
import { Execution } from "../exec/execution.js";
import { plan } from "../exec/plan.js";
import type { RunOptions } from "../exec/types.js";
import type { ByteString } from "../files/names.js";
import { TIME_LIMIT_MS } from "./limits.js";

/** Runs a program for a scan. `code` is `undefined` if the program did not exit by itself. */
export async function askProgram(
  argv: string[],
  options: Pick<RunOptions, "cwd" | "env" | "stdin" | "signal">,
): Promise<{ code: number | undefined; stdout: ByteString }> {
  const chunks: Uint8Array[] = [];
  const planned = plan(argv, {
    ...options,
    timeoutMs: TIME_LIMIT_MS,
    stderr: "separate",
    maxOutputBytes: 0,
    maxSpillBytes: 0,
    onBytes: (bytes, stream) => void (stream === "stdout" && chunks.push(bytes)),
  });
  const { outcome } = await new Execution(planned, { loadLeaseSupport: noLeaseSupport }).result;
  options.signal?.throwIfAborted();
  return { code: outcome.kind === "exit" ? outcome.code : undefined, stdout: Buffer.concat(chunks).toString("latin1") };
}
