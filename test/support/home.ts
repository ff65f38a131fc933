import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, onTestFinished, vi } from "vitest";
import { signal } from "./outside.js";
import { supervisorPid } from "./supervisor.js";

beforeEach(() => {
  const home = mkdtempSync(join(tmpdir(), "hawser-home-"));
  process.env.HAWSER_HOME = home;
  // Registered first, so it runs after the test's own clean-up.
  onTestFinished(() => {
    const supervisor = supervisorPid(home);
    if (supervisor) signal(supervisor, "SIGKILL");
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  });
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});
