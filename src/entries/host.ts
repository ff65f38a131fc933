import "./index.js";

export { HawserError } from "../core/errors.js";
export { connect } from "../host/client/shell.js";
export type { ConnectedShell, ConnectOptions, HostStartOptions } from "../host/types.js";
