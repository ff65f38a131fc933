import "./index.js";

export { runAgent, startAgent } from "../agents/agent.js";
export { resumeAttempt, runAttempt } from "../agents/attempts/attempt.js";
export { discardAttempt } from "../agents/attempts/discard.js";
export { diffAttempt, getAttempt, isWorktreeRegistered, listAttempts } from "../agents/attempts/inspect.js";
export type * from "../agents/attempts/types.js";
export { compareAttempts } from "../agents/fleet/compare.js";
export { runFleet } from "../agents/fleet/fleet.js";
export type * from "../agents/fleet/types.js";
export type * from "../agents/types.js";
export { HawserError } from "../core/errors.js";
export type { Registration } from "../git/registration.js";
