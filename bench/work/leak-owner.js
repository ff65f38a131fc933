// Arguments: the runner, the ending, the script. Stays alive, so that only the ending can clean up.
import { CAREFUL_RUNNERS } from "../careful-runners.js";

const [name, ending, script] = process.argv.slice(2);
const run = await CAREFUL_RUNNERS[name]();
const AFTER_MS = 500;
const options = { timeout: () => ({ timeoutMs: AFTER_MS }), abort: () => ({ signal: AbortSignal.timeout(AFTER_MS) }) };

process.stdin.resume();
const running = run(["bash", "-c", script], options[ending]?.() ?? {});
console.log("started");
await running;
