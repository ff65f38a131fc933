import { HawserError, type Warning } from "../../core/errors.js";
import { RowCollector } from "../rows.js";
import { type CatalogRows, MAX_CATALOG_ROWS } from "./catalog.js";

/** Collects the rows of one read of a catalog. A part of them would give a wrong answer, so too many are an error. */
export async function collectCatalog(run: (rows: RowCollector) => Promise<Warning[]>): Promise<CatalogRows> {
  const collector = new RowCollector({ maxRows: MAX_CATALOG_ROWS });
  const warnings = await run(collector);
  const { rows, columns, truncated } = collector.result();
  if (!truncated) return { rows, columns, warnings };
  const message = `The catalog gave more than ${MAX_CATALOG_ROWS} rows. Search for a longer text, or query the catalog with SQL.`;
  throw new HawserError("QUERY_FAILED", message);
}
