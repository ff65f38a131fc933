import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "hawser";
import { open } from "hawser/sql";
import pg from "pg";
import { startPostgres } from "../../test/support/postgres.js";
import { interleave, mapValues, median, timed, workFile } from "../measure.js";

const server = await startPostgres();

async function turn(work) {
  const times = [];
  for (let call = 0; call < 100; call++) times.push(await timed(work));
  return times;
}

async function medians(turns) {
  await interleave(Object.keys(turns), 2, (name) => turns[name]());
  return mapValues(await interleave(Object.keys(turns), 20, (name) => turns[name]()), (times) => median(times.flat()));
}

/** Resolves to the way to kill it, once the server is running all its queries. */
async function startClient(queries) {
  const { sql, running } = server.slow();
  const env = { ...process.env, DB: server.url };
  const client = spawn(process.execPath, [workFile("lease-client"), sql, queries], { env, stdio: "inherit" });
  while ((await running()).length < queries) await sleep(10);
  return async () => {
    client.kill("SIGKILL");
    while ((await running()).length > 0) await sleep(1);
  };
}

async function timeKills(rounds, queries) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const kill = await startClient(queries);
    // Until the supervisor has closed the connection of the last cancel, so that each pays for a login.
    await sleep(1100);
    times.push(await timed(kill));
  }
  return { median: median(times), slowest: Math.max(...times) };
}

/** Beside a lease, the state folder has a supervisor and a ledger. Alone, it does not exist. */
async function timePlainCommands() {
  const kill = await startClient(1);
  const home = process.env.HAWSER_HOME;
  const times = await medians({
    "with no supervisor": () => turn(() => run(["/bin/true"], { env: { HAWSER_HOME: `${home}/unused` } })),
    "beside an open lease": () => turn(() => run(["/bin/true"], { env: { HAWSER_HOME: home } })),
    "its one look for leases": () => turn(() => existsSync(`${home}/run/trees/none`)),
  });
  await kill();
  return times;
}

async function timeSelects() {
  const clients = {
    pg: new pg.Client(server.url),
    "read-only": await open(server.url),
    write: await open(server.url, { write: true }),
  };
  await clients.pg.connect();
  const times = await medians(mapValues(clients, (client) => () => turn(() => client.query("select 1"))));
  await Promise.all([clients.pg.end(), clients["read-only"].close(), clients.write.close()]);
  return times;
}

try {
  const [killMs, orphansMs] = [await timeKills(21, 1), await timeKills(5, 100)];
  console.log(JSON.stringify({ killMs, orphansMs, selectMs: await timeSelects(), plainMs: await timePlainCommands() }));
} finally {
  await server.stop();
}
