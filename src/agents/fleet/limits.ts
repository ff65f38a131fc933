// These are apart from the code that runs a fleet, so that the CLI's help need not load that code.
export const DEFAULT_CONCURRENCY = 4;
export const MAX_FLEET_SIZE = 100;
