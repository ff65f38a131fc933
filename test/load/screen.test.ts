// No output makes the terminal's emulator take much memory, or much time at once.
import { createRequire } from "node:module";
import { expect, onTestFinished, test, vi } from "vitest";
import { VirtualScreen } from "../../src/output/screen.js";

function open(columns = 20, rows = 2) {
  const { Terminal } = createRequire(import.meta.url)("@xterm/headless");
  const write = vi.spyOn(Terminal.prototype, "write");
  onTestFinished(() => write.mockRestore());
  const replies: string[] = [];
  const screen = new VirtualScreen({ columns, rows }, { onDrain() {}, onReply: (text) => replies.push(text) });
  async function draw(text: string) {
    screen.push(Buffer.from(text));
    return (await screen.view((shown) => shown)).text;
  }
  return { screen, draw, replies, write };
}

test("a cell keeps only so many combining marks", async () => {
  expect(await open().draw(`e${"\u0301".repeat(10_000)}x`)).toBe(`e${"\u0301".repeat(31)}x`);
});

test("long strings in escapes are not collected, and requests are still answered", async () => {
  const { draw, replies, write } = open();
  const long = "x".repeat(100_000);
  expect(await draw(`a\x1b]0;${long}\x07\x1b_${long}\x1b\\b\x1bP$q${long}`)).toBe("ab");
  const { _windowTitle, _parser } = write.mock.contexts[0]._core._inputHandler;
  expect([_windowTitle, _parser._dcsParser._active[0]._data.length]).toEqual(["", 16]);
  await draw("\x1b\\\x1bP$qr\x1b\\");
  expect(replies).toEqual(["\x1bP0$r\x1b\\", "\x1bP1$r1;2r\x1b\\"]);
});

test("a large screen gets one escape at a time", async () => {
  const { draw, write } = open(1000, 300);
  expect(await draw("\x1b[2Ja\x1b[2Cb")).toBe("a  b");
  expect(write.mock.calls.map(([bytes]) => `${Buffer.from(bytes)}`)).toEqual(["\x1b[2Ja", "\x1b[2Cb"]);
});

test("output that is still not drawn long after the job's end is given up, and the screen says so", async () => {
  const { screen, draw } = open(1000, 1000);
  await draw("loaded");
  screen.push(Buffer.from("\x1b#8".repeat(100_000)));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  screen.end();
  vi.advanceTimersByTime(30_000);
  vi.useRealTimers();
  await expect(draw("")).rejects.toMatchObject({ code: "OUTPUT_LOST" });
});
