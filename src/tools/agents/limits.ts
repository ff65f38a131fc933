// These are apart from the agent tools, so that the CLI's help need not load those.
export const DEFAULT_MAX_RUNNING = 4;
export const DEFAULT_MAX_STARTS = 20;
export const DEFAULT_MAX_DEPTH = 1;
