export type Stream = "stdout" | "stderr";

/** What one stream produced. */
export interface Capture {
  /** Clean text for a model: all of it, or its head and tail around a notice. */
  text: string;
  /** The size of the whole stream, after redaction and before cleaning. */
  bytes: number;
  /** Whether `text` leaves something out. */
  truncated: boolean;
  /** The spill file, with the stream's bytes. Only for truncated text, and only if it was written without fault. */
  path?: string;
  /** A cap cut the spill file short, so it holds only the start; or, for a job, only the end. */
  spillCapped?: true;
  /** Why there is no spill file. */
  spillError?: { code: "SPILL_FAILED"; errno?: string; message: string };
}

export interface Observers {
  /** Gets output as it arrives: decoded and redacted, not cleaned. It may be async, and calls never overlap. */
  onOutput?: ((text: string, stream: Stream) => unknown) | undefined;
  /** The same, as bytes. */
  onBytes?: ((bytes: Uint8Array, stream: Stream) => unknown) | undefined;
}
