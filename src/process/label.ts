// What a process's environment says of its place in hawser. Nothing else of an environment is kept.
import { MARKER_VARIABLE } from "../core/identity.js";

/** Each keeper overwrites its copy of these blanks. See native/label.c. */
export const KEEPER_LABEL = { HAWSER_KEEPS: "_".repeat(96), HAWSER_WAITED: "0".repeat(8) };

const SIGNS = { r: "running", h: "holding", k: "kept", s: "stopping" } as const;
export type KeeperPhase = (typeof SIGNS)[keyof typeof SIGNS];

export interface Label {
  /** The markers of the trees that it is in, outermost first. */
  trees: string[];
  /** For a keeper that has a command. */
  keeps: { marker: string; phase: KeeperPhase } | undefined;
  /** For a keeper whose bash waits for a script. That bash is no job yet. */
  standsBy?: true;
  /** For a keeper whose bash was started ahead of its script, and still lives: how long it waited. */
  waitedMs?: number;
  /** The owner whose service socket it serves, if it is a launcher or a watchdog. Their children inherit this. */
  guards: string | undefined;
}

export const LABEL_VARIABLES = [MARKER_VARIABLE, "HAWSER_KEEPS", "HAWSER_DOOR", "HAWSER_WAITED"];

/** Takes the values of `LABEL_VARIABLES`. */
export function readLabel([markers = "", kept = "", socket = "", waited = ""]: readonly string[]): Label | undefined {
  const trees = markers.split(":").filter(Boolean);
  const [, sign, marker] = /^([rhks])(.+\.\d+)_*$/.exec(kept) ?? [];
  const keeps = marker ? { marker, phase: SIGNS[sign as keyof typeof SIGNS] } : undefined;
  const guards = /hawser-door-\d+-([\w-]+)/.exec(socket)?.[1];
  const label: Label = { trees, keeps, guards };
  if (kept.startsWith("w")) label.standsBy = true;
  if (keeps && Number(waited) > 0) label.waitedMs = Number(waited);
  return trees.length > 0 || keeps || guards || label.standsBy ? label : undefined;
}
