import { onTestFinished } from "vitest";
import { connect } from "../../src/entries/host.js";
import { processes, signal } from "./outside.js";
import { ROOT } from "./programs.js";

export const IMPORT_HOST = `import { connect } from ${JSON.stringify(`${ROOT}dist/lib/host.js`)};`;
/** A script that prints the pid of its owner. */
export const HOST_PID = "echo $HAWSER_TREE | cut -d- -f2";

export const hostPid = async (client) => Number((await client.run(HOST_PID)).output.text);

/** A client of the test's own host, which is killed at the end of the test. */
export async function shell(options = {}) {
  const client = await connect(options);
  const pid = await hostPid(client);
  onTestFinished(() => {
    client.disconnect();
    if (processes().some((entry) => entry.pid === pid && entry.command === "hawser-host")) signal(pid, "SIGKILL");
  });
  return client;
}
