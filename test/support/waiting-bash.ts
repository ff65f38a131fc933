// A shell starts its next bash only in a pause after its second script. With this file, it does so before every script
// of test/shell, so that those tests run in a bash that waited.
import { afterAll, beforeEach, expect, vi } from "vitest";
import { Standbys } from "../../src/process/keeper/standbys.js";
import { selectBackend } from "../../src/process/select.js";
import { NextBash } from "../../src/shell/next-bash.js";

const { take } = NextBash.prototype;
const { claim } = Standbys.prototype;
const counts = { scripts: 0, waited: 0 };

beforeEach(async ({ task }) => {
  if (!task.file.filepath.includes("/test/shell/")) return;
  const bashes = await (await selectBackend()).backend.loadStandbys?.();
  if (!bashes) return;
  vi.spyOn(NextBash.prototype, "take").mockImplementation(function (this: NextBash, id, launch) {
    counts.scripts++;
    this.jobId = id;
    this.startIn(bashes);
    return take.call(this, id, launch);
  });
  vi.spyOn(Standbys.prototype, "claim").mockImplementation(function (this: Standbys, request) {
    const wake = claim.call(this, request);
    if (wake) counts.waited++;
    return wake;
  });
});

// The others have options or a script for which no bash waits.
afterAll(() => {
  expect(counts.waited).toBeGreaterThanOrEqual(counts.scripts / 10);
});
