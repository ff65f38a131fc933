import type { PrepareStatementInfo } from "mysql2";
import { HawserError } from "../../../core/errors.js";
import type { Run } from "../driver.js";
import { NOT_PREPARABLE, serverCodeOf } from "./errors.js";
import type { Results } from "./results.js";
import type { Wire } from "./wire.js";

type Prepared = PrepareStatementInfo & { parameterCount: number };

/** Prepared even without values, because the text protocol rounds a FLOAT to six digits. */
export async function execute(wire: Wire, sql: string, values: unknown[], results: Results, run: Run): Promise<void> {
  const prepared = await prepare(wire, sql);
  try {
    // Preparing can wait for a lock, and a stop may have come meanwhile.
    if (run.full) throw new HawserError("ABORTED", "The query was stopped before it ran.");
    const wanted = prepared?.parameterCount ?? 0;
    if (values.length !== wanted) {
      const takes = prepared ? `has ${wanted} placeholders` : "cannot be prepared, so it takes no values";
      throw new HawserError("QUERY_FAILED", `The statement ${takes}, and params has ${values.length}.`);
    }
    await results.read(() => (prepared ? prepared.execute(values) : wire.client.query(sql)));
  } finally {
    if (wire.usable) prepared?.close();
  }
}

export async function prepareOnly(wire: Wire, sql: string): Promise<void> {
  (await prepare(wire, sql))?.close();
}

/** Resolves to nothing for a statement that the server has parsed, but takes only as text. */
async function prepare(wire: Wire, sql: string): Promise<Prepared | undefined> {
  try {
    return await wire.request((resolve, reject) =>
      wire.client.prepare(sql, (error, prepared) => (error ? reject(error) : resolve(prepared as Prepared))),
    );
  } catch (error) {
    if (serverCodeOf(error) === NOT_PREPARABLE) return undefined;
    throw error;
  }
}
