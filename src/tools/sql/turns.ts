// Records which connection each query of a job uses, so that a call which has to wait can say for which job.
import { HawserError } from "../../core/errors.js";
import type { Queryable } from "../../sql/materialize/types.js";
import { MAX_COUNTED } from "../../sql/script.js";
import { splitStatements } from "../../sql/split.js";
import type { QueryOptions } from "../../sql/types.js";
import type { QueryInProgress, QueryJob } from "../queries/query-job.js";
import type { QueryJobs } from "../queries/query-jobs.js";
import { jobNames } from "../queries/report.js";
import type { ServedDatabase } from "./databases.js";

export function watchedBy(job: QueryJob, jobs: QueryJobs, served: ServedDatabase, database: Queryable): Queryable {
  const query: Queryable["query"] = async (sql, options = {}) => {
    const connection = served.connectionFor ? served.connectionFor(sql, options) : "main";
    const own: QueryInProgress = { database: served.settings.name, connection, isQueued: false };
    const onProgress: QueryOptions["onProgress"] = (progress) => {
      // A query on a spare connection waits for no other.
      own.isQueued = progress.state === "queued" && connection !== "spare";
      options.onProgress?.(progress);
    };
    job.queries.add(own);
    try {
      return await database.query(sql, { ...options, onProgress });
    } catch (error) {
      const ahead = jobs.ahead(job);
      if (error instanceof HawserError && ahead.length > 0) error.message += ` It waited for ${jobNames(ahead)}.`;
      throw error;
    } finally {
      job.queries.delete(own);
    }
  };
  // An export or a copy splits its SQL only to see that it is one statement.
  const statements = (sql: string) => splitStatements(sql, served.dialect, MAX_COUNTED);
  return { engine: database.engine, statements, query };
}

/** A writable local database has one helper, so work that reports no stages waits for any job that is using it. */
export async function inTurn<T>(job: QueryJob, { settings, engine }: ServedDatabase, work: Promise<T>): Promise<T> {
  const own: QueryInProgress = { database: settings.name, connection: "main", isQueued: true };
  if (settings.write && (engine === "duckdb" || engine === "sqlite")) job.queries.add(own);
  return work.finally(() => job.queries.delete(own));
}
