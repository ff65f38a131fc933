export { type ErrorCode, HawserError, type Warning } from "../core/errors.js";
export { configure, type Settings } from "../core/settings.js";
export { run } from "../exec/run.js";
export type { Command, Env, Leftover, Outcome, Result, RunOptions } from "../exec/types.js";
export type { Capture, Stream } from "../output/types.js";
export type { Containment } from "../process/capabilities.js";
