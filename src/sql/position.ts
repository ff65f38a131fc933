// Positions in a SQL text. Servers count characters, but JavaScript counts UTF-16 units.
import type { HawserError, Warning } from "../core/errors.js";

export type Position = NonNullable<HawserError["position"]>;

const ONE_SIMPLE_LINE = /^[^\r\n\ud800-\udbff]*\r?\n$/;
const NOT_SIMPLE = /[\r\n\ud800-\udbff]/;
const [LF, CR] = [10, 13];

/** The position of the UTF-16 unit at `offset`. */
export function positionAt(text: string, offset: number): Position {
  const before = text.slice(0, offset);
  const first = before.search(NOT_SIMPLE);
  const simple = first < 0 ? before.length : first;
  let [character, line, column] = [simple + 1, 1, simple + 1];
  for (let at = simple; at < before.length; at++, character++) {
    const code = before.codePointAt(at) as number;
    if (code > 0xffff) at++;
    if (code === CR || (code === LF && before.charCodeAt(at - 1) !== CR)) line++;
    column = code === CR || code === LF ? 1 : column + 1;
  }
  return { character, line, column };
}

/** Returns the text of a line, counted from 1. */
export function lineOf(text: string, line: number): string {
  let start = 0;
  for (let count = 1; count < line && start < text.length; start++) {
    const code = text.charCodeAt(start);
    if (code === LF || (code === CR && text.charCodeAt(start + 1) !== LF)) count++;
  }
  const rest = text.slice(start);
  const end = rest.search(/[\r\n]/);
  return end < 0 ? rest : rest.slice(0, end);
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
  return positionAt(text, offsetOfCharacter(text, character));
}

/** The UTF-16 offset of a character, counted from 1. */
export function offsetOfCharacter(text: string, character: number): number {
  if (!/[\ud800-\udbff]/.test(text)) return Math.min(Math.max(character - 1, 0), text.length);
  let offset = 0;
  for (let count = 1; count < character && offset < text.length; count++) {
    offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  }
  return offset;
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
