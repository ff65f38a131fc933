// Bounds the memory and the time that a program's output can cost in the emulator.
import type * as Xterm from "@xterm/headless";

/** Unicode's stream-safe text has at most 30 combining marks in a row. */
const MAX_CELL_LENGTH = 32;
/** The longest request for a setting that the emulator answers has two characters. */
const MAX_REQUEST_LENGTH = 16;
const MAX_SLICE_BYTES = 4096;
/** One escape can rewrite every cell of the screen. The escapes of one slice can rewrite at most this many together. */
const MAX_SLICE_CELLS = 256 * 1024;
const ESC = 0x1b;
/** The last byte of the character that stands for ESC and `[`. */
const CSI = 0x9b;

interface Row {
  getString(column: number): string;
  getCodePoint(column: number): number;
  addCodepointToCell(column: number, code: number, width: number): void;
}

interface StringParser {
  hook(id: number, params: unknown): void;
  put(codes: Uint32Array, start: number, end: number): void;
}

/** The emulator has no options for these limits. hawser bundles one version of it, and tests that they hold. */
interface Internals {
  _core: {
    buffer: { lines: { get(row: number): Row } };
    _inputHandler: { _parser: { _oscParser: StringParser; _dcsParser: StringParser } };
  };
}

const limitedRows = new WeakSet<Row>();

export function limitTerminal(terminal: Xterm.Terminal): void {
  const { buffer, _inputHandler } = (terminal as unknown as Internals)._core;
  limitCells(Object.getPrototypeOf(buffer.lines.get(0)));
  // Titles, links and colours do not show in the screen's text. The emulator would keep every link, and 200 MB of titles.
  _inputHandler._parser._oscParser.put = () => undefined;
  limitRequests(_inputHandler._parser._dcsParser);
  // The emulator repeats these escapes `count` times, so a count of millions would block the event loop for minutes.
  for (const final of "STLMIZb") {
    const most = () => ("STLM".includes(final) ? terminal.rows : terminal.cols);
    terminal.parser.registerCsiHandler({ final }, ([count]) => Number(count) > most());
  }
}

/** Returns how much of `bytes` to write at once. The emulator yields to the event loop only between writes. */
export function sliceLength(bytes: Uint8Array, { cols, rows }: Xterm.Terminal): number {
  const most = Math.min(bytes.length, MAX_SLICE_BYTES);
  const cellsEach = cols * Math.max(rows, MAX_CELL_LENGTH);
  for (let at = 1, cells = cellsEach; at < most; at++) {
    if (bytes[at] !== ESC && bytes[at] !== CSI) continue;
    cells += cellsEach;
    if (cells > MAX_SLICE_CELLS) return at;
  }
  return most;
}

function limitCells(prototype: Row): void {
  if (limitedRows.has(prototype)) return;
  limitedRows.add(prototype);
  const add = prototype.addCodepointToCell;
  prototype.addCodepointToCell = function (column, code, width) {
    if (this.getString(column).length >= MAX_CELL_LENGTH) return;
    add.call(this, column, code, width);
    // Reading a character makes the engine join the string's pieces, which take ten times its size.
    this.getCodePoint(column);
  };
}

function limitRequests(parser: StringParser): void {
  const { hook, put } = parser;
  let room = 0;
  parser.hook = (id, params) => {
    room = MAX_REQUEST_LENGTH;
    hook.call(parser, id, params);
  };
  parser.put = (codes, start, end) => {
    const length = Math.min(end - start, room);
    room -= length;
    if (length > 0) put.call(parser, codes, start, start + length);
  };
}
