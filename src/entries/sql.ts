import "./index.js";

export type { CancelFailure, CancelledLease } from "../core/cancelled.js";
export { HawserError } from "../core/errors.js";
export { exportQuery } from "../sql/export/export.js";
export type * from "../sql/export/types.js";
export { materialize } from "../sql/materialize/materialize.js";
export type * from "../sql/materialize/types.js";
export { open } from "../sql/open.js";
export type * from "../sql/schema/types.js";
export type * from "../sql/types.js";
