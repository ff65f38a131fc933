import { HawserError } from "../../core/errors.js";
import { shorten } from "../../core/words.js";
import type { CatalogSession } from "./catalog.js";
import { dataFileOf, describeFile } from "./files.js";
import { didYouMean, nearestFiles, nearestTables } from "./hints.js";
import { lastPart, readingsOf } from "./names.js";
import { catalogOf, sessionWarnings, sqlName } from "./open-catalog.js";
import type { TableDescription } from "./types.js";
import { unknownNameOf } from "./unknown-name.js";

export async function describeTable(session: CatalogSession, typed: string): Promise<TableDescription> {
  const catalog = await catalogOf(session);
  const none = { primaryKey: [], uniqueKeys: [], foreignKeys: [], referencedBy: [], indexes: [] };
  const readings = readingsOf(typed);
  const [parts = []] = readings;
  const relation =
    catalog.names.resolveTyped(typed, await catalog.relations(readings.map(lastPart))) ??
    (await catalog.unlisted?.(parts.map(({ text }) => text)));
  if (relation) {
    await catalog.estimate?.([relation]);
    const { kind, rows, comment } = relation;
    const columns = await catalog.columns(relation);
    const { warnings = [], ...details } = await catalog.details(relation);
    const name = sqlName(session, catalog, relation);
    const summary = { name, kind, rows, ...(comment && { comment }) };
    return { ...summary, columns, ...none, ...details, warnings: [...sessionWarnings(session), ...warnings] };
  }
  const path = dataFileOf(typed);
  if (path === undefined) {
    const near = await nearestTables(session, catalog, [lastPart(parts), typed]);
    throw notFound(`There is no table or view ${shorten(typed, 200)}.`, near, session);
  }
  try {
    const { warnings, ...file } = await describeFile(session, catalog.names, path);
    return { ...file, ...none, warnings };
  } catch (error) {
    if (!(error instanceof HawserError) || unknownNameOf(session.engine, error)?.is !== "file") throw error;
    throw notFound(`There is no file ${shorten(typed, 200)}.`, await nearestFiles(session, path), session);
  }
}

function notFound(problem: string, suggestions: string[], session: CatalogSession): HawserError {
  const sentences = [problem, didYouMean(suggestions), ...sessionWarnings(session).map(({ message }) => message)];
  return new HawserError("TABLE_NOT_FOUND", sentences.join(" "), { suggestions });
}
