// Positions in a SQL text. Servers count characters, but JavaScript counts UTF-16 units.
import type { HawserError, Warning } from "../core/errors.js";

export type Position = NonNullable<HawserError["position"]>;

export const LINE_BREAK = /\r\n?|\n/;
const ONE_SIMPLE_LINE = /^[^\r\n\ud800-\udbff]*\r?\n$/;
const SURROGATE_PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

/** The position of the UTF-16 unit at `offset`. */
export function positionAt(text: string, offset: number): Position {
  const before = text.slice(0, offset);
  const lines = before.split(LINE_BREAK);
  return { character: characters(before) + 1, line: lines.length, column: characters(lines.at(-1) ?? "") + 1 };
}

/** The position that follows a part of a text. The part begins at `origin`. */
export function positionAfter(part: string, origin: Position): Position {
  if (!ONE_SIMPLE_LINE.test(part)) return shiftPosition(positionAt(part, part.length), origin);
  return { character: origin.character + part.length, line: origin.line + 1, column: 1 };
}

export function positionOfByte(text: string, byteOffset: number): Position {
  return positionAt(text, Buffer.from(text).toString("utf8", 0, byteOffset).length);
}

/** The position of a character, counted from 1. */
export function positionOfCharacter(text: string, character: number): Position {
  let offset = 0;
  for (let count = 1; count < character && offset < text.length; count++) {
    offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  }
  return positionAt(text, offset);
}

/** Converts a position in a part of a text to a position in the whole text. The part begins at `origin`. */
export function shiftPosition({ character, line, column }: Position, origin: Position): Position {
  return {
    character: origin.character + character - 1,
    line: origin.line + line - 1,
    column: line === 1 ? origin.column + column - 1 : column,
  };
}

/** Shifts the positions of an error or a result, and of its warnings, as `shiftPosition` does. */
export function locate<T extends object>(outcome: T, origin: Position | undefined): T {
  const located = outcome as { position?: Position; warnings?: Warning[] };
  if (origin && located.position) located.position = shiftPosition(located.position, origin);
  for (const warning of located.warnings ?? []) locate(warning, origin);
  return outcome;
}

function characters(text: string): number {
  return text.length - (text.match(SURROGATE_PAIR)?.length ?? 0);
}
