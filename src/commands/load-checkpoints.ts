import { lazyImport } from "../core/load.js";

export const loadCheckpoints = lazyImport(
  () => import("../checkpoints/library.js"),
  "the code for checkpoints",
  "CHECKPOINT_FAILED",
);
