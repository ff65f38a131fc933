import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Checked, CheckedStage } from "./schema.js";

/** A run goes on in other folders and processes, so no path may depend on where it was started. */
export function withAbsolutePaths(pipeline: Checked, folder: string): Checked {
  const absolute = (path: string) => resolve(folder, path.replace(/^~(?=\/|$)/, homedir));
  // For git, a colon before the first slash makes a URL.
  const address = (text: string) => (/^[^/]*:/.test(text) ? text : absolute(text));
  const stage = (one: CheckedStage): CheckedStage => ({
    ...one,
    ...(one.agent?.bin?.includes("/") && { agent: { ...one.agent, bin: absolute(one.agent.bin) } }),
    ...(one.parallel && { parallel: one.parallel.map(stage) }),
  });
  return {
    ...pipeline,
    repo: address(pipeline.repo),
    ...(pipeline.snapshots && { snapshots: address(pipeline.snapshots) }),
    steps: pipeline.steps.map(stage),
  };
}
