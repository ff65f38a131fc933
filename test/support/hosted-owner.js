// As hosted.ts, for the owners that tests start. Each gets a real host.
import { connect } from "../../dist/lib/host.js";

export { configure } from "../../dist/lib/index.js";

const shell = await connect({ reconnectGraceMs: 0 });
export const createShell = () => shell;
export const run = (command, options = {}) => shell.run(command, { leftovers: "stop", ...options });
export const start = (command, options = {}) => shell.start(command, { leftovers: "stop", ...options });
