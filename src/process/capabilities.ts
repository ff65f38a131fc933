export type Containment = "keeper" | "portable";

export interface Capability extends Record<Containment, boolean> {
  guarantee: string;
}

/** What each back end promises. The contract tests and `hawser doctor` both read this. */
export const CAPABILITIES = {
  stopsTree: {
    guarantee: "Stops children, background jobs and daemons on exit, timeout and abort",
    keeper: true,
    portable: true,
  },
  outlivesOwner: {
    guarantee: "Stops the tree and removes spill files after the owner is killed",
    keeper: true,
    portable: true,
  },
  findsEveryOrphan: {
    guarantee: "Finds an orphan that left its session and cleared its environment",
    keeper: true,
    portable: false,
  },
  outrunsForks: {
    guarantee: "Catches a process that keeps forking to change its pid",
    keeper: true,
    portable: false,
  },
  deadlineOutsideOwner: {
    guarantee: "Holds deadlines while the owner's event loop is blocked",
    keeper: true,
    portable: false,
  },
  realPipes: {
    guarantee: "Stdio is real pipes, so /dev/stdin and /dev/stdout can be opened",
    keeper: true,
    portable: false,
  },
  closesInherited: {
    guarantee: "Closes descriptors that the owner itself inherited",
    keeper: true,
    portable: false,
  },
  realTimeSignals: {
    guarantee: "Tells death by a real-time signal from exit code 0",
    keeper: true,
    portable: false,
  },
  resourceUsage: {
    guarantee: "Reports CPU time and peak memory",
    keeper: true,
    portable: false,
  },
  fasterThanSpawn: {
    guarantee: "Starts commands without forking the owner",
    keeper: true,
    portable: false,
  },
} as const satisfies Record<string, Capability>;
