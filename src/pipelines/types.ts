// The public types of pipelines.
export type * from "./types/definition.js";
export type * from "./types/options.js";
export type * from "./types/results.js";
