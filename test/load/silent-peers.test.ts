// A process of hawser's that has stopped delays its caller once, and no longer than the docs say.
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/entries/host.js";
import { start } from "../../src/entries/index.js";
import { hostPid } from "../support/host.js";
import { failureOf, isAlive, parentOf, pause, signal } from "../support/outside.js";

test("connect gives up a silent host after one wait", async () => {
  const first = await connect();
  const host = await hostPid(first);
  await first.close();
  signal(host, "SIGSTOP");
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => {
    vi.useRealTimers();
    signal(host, "SIGKILL");
  });
  let failure: unknown;
  failureOf(connect()).then((error) => (failure = error));
  while (vi.getTimerCount() === 0) await pause(5);
  vi.advanceTimersByTime(12_000);
  await expect.poll(() => failure).toBeDefined();
  expect(failure).toMatchObject({ code: "HOST_LOST", message: expect.stringContaining("has not answered") });
});

test("a launcher that is stopped while it ends a killed keeper's tree is woken", async () => {
  const job = start("trap '' TERM; echo $PPID $$; exec sleep 60", { graceMs: 600 });
  const [keeper, command] = (await job.waitFor({ text: "\n" })).text.trim().split(" ").map(Number);
  const launcher = parentOf(keeper);
  signal(keeper, "SIGKILL");
  await pause(100);
  signal(launcher, "SIGSTOP");
  onTestFinished(() => void signal(launcher, "SIGCONT"));
  expect((await job.result).warnings.map(({ code }) => code)).toEqual(["KEEPER_LOST"]);
  expect(isAlive(command)).toBe(false);
});
