import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { HawserError, messageOf } from "../../core/errors.js";

/** Files go to the supervisor by name: a bundle of authorities would not fit a frame. */
export interface TlsSettings {
  /** What must be right about the server's certificate. */
  verify: "nothing" | "authority" | "host";
  ca?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
}

export function tlsFile(path: string | undefined): string | undefined {
  return path ? resolve(path) : undefined;
}

export function tlsOptions({ verify, ...files }: TlsSettings): ConnectionOptions {
  const contents = Object.entries(files).flatMap(([name, path]) => (path ? [[name, read(path)] as const] : []));
  return {
    ...Object.fromEntries(contents),
    rejectUnauthorized: verify !== "nothing",
    ...(verify === "authority" && { checkServerIdentity: () => undefined }),
  };
}

function read(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    throw new HawserError("INVALID_OPTION", `The TLS file ${path} cannot be read: ${messageOf(cause)}.`, {
      cause,
      path,
    });
  }
}
