// Arguments: the runner, the ending, the script. Stays alive, so that only the ending can clean up.
import { RUNNERS } from "../runners.js";

const [name, ending, script] = process.argv.slice(2);
const run = await RUNNERS[name]();
const AFTER_MS = 500;
const options = { timeout: () => ({ timeoutMs: AFTER_MS }), abort: () => ({ signal: AbortSignal.timeout(AFTER_MS) }) };

process.on("uncaughtException", () => undefined); // some runners throw on abort, and would end the owner
process.stdin.resume();
run(["bash", "-c", script], options[ending]?.()).catch(() => undefined);
console.log("started");
