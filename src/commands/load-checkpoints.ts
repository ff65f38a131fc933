export const loadCheckpoints = () => import("../checkpoints/library.js");
