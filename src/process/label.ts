// What a process's environment says of its place in hawser. Nothing else of an environment is kept.
import { MARKER_VARIABLE } from "../core/identity.js";

/** Each keeper overwrites its copy of these blanks. See native/label.c. */
export const KEEPER_LABEL = { HAWSER_KEEPS: "_".repeat(96) };

const SIGNS = { r: "running", h: "holding", k: "kept", s: "stopping" } as const;
export type KeeperPhase = (typeof SIGNS)[keyof typeof SIGNS];

export interface Label {
  /** The markers of the trees that it is in, outermost first. */
  trees: string[];
  /** For a keeper that has a command. */
  keeps: { marker: string; phase: KeeperPhase } | undefined;
  /** The owner whose door it keeps, if it is a launcher or a watchdog. Their children inherit this. */
  guards: string | undefined;
}

/** `separator` is what stands between the entries. */
export function readLabel(environment: string, separator: "\0" | " "): Label | undefined {
  const entries = `${separator}${environment}${separator}`;
  const value = (name: string) => {
    const at = entries.indexOf(`${separator}${name}=`);
    return at < 0 ? "" : entries.slice(at + name.length + 2, entries.indexOf(separator, at + 1));
  };
  const trees = value(MARKER_VARIABLE).split(":").filter(Boolean);
  const [, sign, marker] = /^([rhks])(.+\.\d+)_*$/.exec(value("HAWSER_KEEPS")) ?? [];
  const keeps = marker ? { marker, phase: SIGNS[sign as keyof typeof SIGNS] } : undefined;
  const guards = /hawser-door-\d+-([\w-]+)/.exec(value("HAWSER_DOOR"))?.[1];
  return trees.length > 0 || keeps || guards ? { trees, keeps, guards } : undefined;
}
