import type { CreateEngine, EngineSession } from "../helper/engine.js";
import type { Access } from "../protocol.js";
import { DuckdbInstance } from "./instance.js";
import { loadLibrary } from "./library.js";
import { DuckdbSession } from "./session.js";

export const createDuckdb: CreateEngine = async (setup) => {
  loadLibrary();
  let instance: DuckdbInstance | undefined;
  return {
    async open() {
      instance ??= await DuckdbInstance.open(setup);
    },
    session: (access) => reconnectingSession(access, () => instance),
    sharedState: () => instance?.state.labels ?? [],
    logSuffixes: [".wal"],
    checkpointLog: async () => instance?.checkpoint(),
    attachedFiles: () => instance?.attachedFiles ?? [],
    async release() {
      instance?.close();
      instance = undefined;
    },
  };
};

/** A session that connects again each time that the database has been released and reopened. */
function reconnectingSession(access: Access, current: () => DuckdbInstance | undefined): EngineSession {
  let session: DuckdbSession | undefined;
  const connected = async () => {
    const instance = current() as DuckdbInstance;
    if (session?.instance !== instance) session = new DuckdbSession(instance, await instance.connect(), access);
    return session;
  };
  return {
    run: async (statement) => (await connected()).run(statement),
    quickInsert:
      ({ task, signal, output }) =>
      async (sql) =>
        (await connected()).run({ sql, params: [], readOnly: task.readOnly, signal, output }),
    check: async (sql, signal) => (await connected()).check(sql, signal),
    state: () => (session && session.instance === current() ? session.state.labels : []),
    transactionFailed: () => session?.instance === current() && session?.state.transaction === "aborted",
    close: () => session?.close(),
  };
}
