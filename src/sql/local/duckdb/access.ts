import { HawserError } from "../../../core/errors.js";
import { readOnlyError } from "../helper/engine.js";
import type { Access } from "../protocol.js";
import { allows, type Classification } from "./classification.js";
import type { DuckdbInstance } from "./instance.js";
import { wordsOf } from "./references.js";
import type { DuckdbSessionState } from "./state.js";

interface AccessContext {
  access: Access;
  readOnly: boolean;
  instance: DuckdbInstance;
  state: DuckdbSessionState;
}

/** Throws unless the connection is allowed to run the statement. */
export function checkAccess(sql: string, classification: Classification, context: AccessContext): void {
  const { subject = "This statement", needs, missing } = classification;
  context.instance.guard?.check(classification);
  if (context.instance.isSandboxed && /^(INSTALL|UPDATE EXTENSIONS)$/.test(subject))
    throw new HawserError("QUERY_FAILED", `${subject} installs an extension, which is not allowed here.`);
  if (missing && (context.readOnly || context.access !== "write")) {
    const message = `Catalog Error: There is no table function ${missing}. Check the name, or LOAD its extension.`;
    throw new HawserError("QUERY_FAILED", message, { serverCode: "Catalog" });
  }
  if (context.readOnly && classification.effect !== "read")
    throw new HawserError("READ_ONLY", `${subject} does more than read, and this call allows only reads.`);
  if (allows(context.access, classification) || mayBeTemporary(sql, classification, context)) return;
  const action = needs === "write" ? "may write files" : "changes the database";
  throw readOnlyError(`${subject} ${action}, which is not allowed here`);
}

/** DuckDB decides on a write that may be temporary. hawser refuses the rest, as DuckDB's refusal aborts a transaction. */
function mayBeTemporary(sql: string, classification: Classification, { instance, state }: AccessContext): boolean {
  if (classification.needs !== "tables" || !classification.mayBeTemporary) return false;
  if (instance.openedReadOnly && instance.state.labels.includes("attached databases")) return true;
  return wordsOf(sql).some(({ name, word }) => word === "temp" || word === "execute" || state.isTemporary(name));
}
