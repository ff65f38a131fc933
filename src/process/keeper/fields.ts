// Frames of tagged fields. native/fields.h describes the format, and native/setup.c and request.c have the same tags.
import { HEADER_BYTES, NUMBER_BYTES, writeHeader } from "./frames.js";

export const SETUP_TAGS = {
  settleMs: 1,
  settleLookMs: 2,
  drainPauseBytes: 3,
  stopCreditBytes: 4,
  quickMs: 5,
  guardianWaitMs: 6,
  killWaitMs: 7,
  lingerMs: 8,
  outputWindowBytes: 9,
  skipBytes: 10,
  maxStateBytes: 11,
  maxNamed: 12,
  maxCommandBytes: 13,
  serviceAddresses: 14,
  serviceArgv: 15,
  serviceEnv: 16,
  sampleMs: 17,
  slowestSampleMs: 18,
  guardLookMs: 19,
  guardSlowestLookMs: 20,
  maxDenials: 21,
} as const;

export const REQUEST_TAGS = {
  timeoutMs: 1,
  idleTimeoutMs: 2,
  graceMs: 3,
  drainMs: 4,
  umask: 5,
  columns: 6,
  rows: 7,
  stdin: 8,
  separateStderr: 9,
  holdLeftovers: 10,
  captureState: 11,
  noteListeners: 12,
  marker: 13,
  cwd: 14,
  searchPath: 15,
  argv: 16,
  env: 17,
  script: 18,
  memoryBytes: 19,
  processes: 20,
  cpuMs: 21,
  rules: 22,
  endpoints: 23,
  registry: 24,
  holderPid: 25,
  holderStarted: 26,
  proxyPort: 27,
  proxyClient: 28,
  watchedPaths: 29,
  gateText: 30,
  isChecked: 31,
} as const;

/** A field that is `false` or `undefined` is left out. A string is sent as it is, and each text of a list gets a NUL. */
export type FieldValue = number | boolean | string | readonly string[] | undefined;

export function encodeFields<Name extends string>(
  type: number,
  tags: Record<Name, number>,
  values: Record<NoInfer<Name>, FieldValue>,
): Buffer {
  const fields: [tag: number, value: number | string, size: number][] = [];
  let total = 0;
  for (const name in tags) {
    const given: FieldValue = values[name];
    if (given === undefined || given === false) continue;
    const value = given === true ? "" : typeof given === "object" ? [...given, ""].join("\0") : given;
    const size = typeof value === "number" ? NUMBER_BYTES : Buffer.byteLength(value);
    fields.push([tags[name], value, size]);
    total += HEADER_BYTES + size;
  }
  const frame = Buffer.allocUnsafe(HEADER_BYTES + total);
  let at = writeHeader(frame, 0, type, total);
  for (const [tag, value, size] of fields) {
    at = writeHeader(frame, at, tag, size);
    if (typeof value === "number") frame.writeDoubleLE(value, at);
    else frame.write(value, at);
    at += size;
  }
  return frame;
}
