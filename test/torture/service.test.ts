import { expect, test } from "vitest";
import { startProcess } from "../support/owner.js";
import { ROOT } from "../support/programs.js";

test("a service whose starter died before it asked for anything does not wait for the request", async () => {
  const service = startProcess([process.execPath, `${ROOT}dist/lib/service.js`]);
  service.stdout.destroy();
  await expect.poll(() => service.exitCode, { timeout: 6000 }).toBe(0);
});
