// The flags and the progress of the files that `.worktreeinclude` names.

import { size, sizeText } from "../../core/units.js";
import { counted } from "../../core/words.js";
import type { IncludeEvent } from "../../git/include.js";
import { DEFAULT_MAX_INCLUDE_BYTES, DEFAULT_MAX_INCLUDE_FILES } from "../../git/include.js";
import { type ParsedFlags, positive } from "../flags.js";
import { canRedraw, write } from "../io/print.js";

const CLEAR_LINE = "\r\x1b[K";

export const INCLUDE_FLAGS = {
  "max-include-size": {
    value: "SIZE",
    help: `copy at most this much for .worktreeinclude; clones are free (default: ${sizeText(DEFAULT_MAX_INCLUDE_BYTES)})`,
  },
  "max-include-files": {
    value: "N",
    help: `allow this many files in .worktreeinclude (default: ${DEFAULT_MAX_INCLUDE_FILES})`,
  },
} as const;

export function includeOptionsOf(values: ParsedFlags<typeof INCLUDE_FLAGS>["values"]) {
  return {
    maxIncludeBytes: size("--max-include-size", values["max-include-size"]),
    maxIncludeFiles: positive("--max-include-files", values["max-include-files"]),
  };
}

/** A terminal gets one line that is redrawn. Anything else gets only the last line. */
export function printIncludeProgress({ files, totalFiles, bytes, totalBytes, cloned }: IncludeEvent): void {
  const start = canRedraw("stderr") ? CLEAR_LINE : "";
  if (files === totalFiles) {
    void write(
      "stderr",
      `${start}  .worktreeinclude: ${cloned ? "cloned" : "copied"} ${counted(files, "file")}, ${sizeText(bytes)}\n`,
    );
  } else if (start) {
    void write(
      "stderr",
      `${start}  .worktreeinclude: ${files} of ${totalFiles} files, ${sizeText(bytes)} of ${sizeText(totalBytes)}\r`,
    );
  }
}
