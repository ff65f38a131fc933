// The part of checkpoints that the library loads on demand, as one file.
export { beginCheckpoint } from "./checkpoint.js";
export { undoCheckpoint } from "./undo/undo.js";
