// The options of the functions that run and watch pipelines.
import type { RunEvent } from "./results.js";

/** How to reach a Temporal server. */
export interface TemporalOptions {
  /** The server's address, as `HOST:PORT`. */
  address: string;
  /** The Temporal namespace. Default: `default`. */
  namespace?: string | undefined;
  /** The task queue that clients and workers share. Default: `hawser`. */
  taskQueue?: string | undefined;
  /** The API key, which also turns TLS on. Default: the environment variable `TEMPORAL_API_KEY`. */
  apiKey?: string | undefined;
  /** Turns TLS on or off, or sets it up. Default: `TEMPORAL_TLS`, or else on if there is an API key or a TLS variable. */
  tls?: boolean | TemporalTls | undefined;
}

/** The TLS settings for a Temporal server. The files are in PEM format. A run's record keeps only their paths. */
export interface TemporalTls {
  /** The certificate of the server's CA. Default: `TEMPORAL_TLS_SERVER_CA_CERT_PATH` or `_DATA`, or else the usual CAs. */
  serverCaCertPath?: string | undefined;
  /** The client's certificate. Default: `TEMPORAL_TLS_CLIENT_CERT_PATH` or `_DATA`. */
  clientCertPath?: string | undefined;
  /** The private key of the client's certificate. Default: `TEMPORAL_TLS_CLIENT_KEY_PATH` or `_DATA`. */
  clientKeyPath?: string | undefined;
  /** The name that the server's certificate must have. Default: `TEMPORAL_TLS_SERVER_NAME`, or else the address's host. */
  serverName?: string | undefined;
}

/** Where to start or to look for a run. */
export interface Where {
  /** The Temporal server to use. Default: the state folder, which also lists the runs that it started on Temporal. */
  temporal?: TemporalOptions | undefined;
}

/** The options for following a run to its end. */
export interface WatchOptions extends Where {
  /** Cancels the run when it is aborted. */
  signal?: AbortSignal | undefined;
  /** Receives each event. It may be async, and calls never overlap. If it throws, the run is cancelled and rejects. */
  onEvent?: ((event: RunEvent) => unknown) | undefined;
}

/** The options of `runPipeline`. */
export interface RunPipelineOptions extends WatchOptions {
  /** The run's id, of at most 64 letters, digits, `-`, `_` and `.`. Default: a random id. */
  id?: string | undefined;
  /** The values of the pipeline's `inputs`. They are stored with the run, so put no secret here. Default: their defaults. */
  inputs?: Readonly<Record<string, string | undefined>> | undefined;
}

/** The options of `resumePipeline`. */
export interface ResumePipelineOptions extends WatchOptions {
  /** Also runs the steps that failed again, and then the steps after them. Default: false. */
  retryFailed?: boolean | undefined;
}
