// Failures of the system in the middle of a landing.
import { existsSync, promises as fs } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { landAttempt } from "../../src/entries/agents.js";
import { attemptIn, git, newRepository } from "../support/agents.js";
import { failureOf } from "../support/outside.js";

const systemError = (code) => Object.assign(new Error(code), { code });

function failOn(method, ending, code) {
  const real = fs[method];
  const spy = vi.spyOn(fs, method);
  spy.mockImplementation((path, ...rest) =>
    `${path}`.endsWith(ending) ? Promise.reject(systemError(code)) : real(path, ...rest),
  );
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test("a landing names a full disk, and does not take a lock that it cannot read for another's", async () => {
  const repo = newRepository();
  const { id } = await attemptIn(repo, "echo new >new");
  const writing = failOn("writeFile", "journal.json.new", "ENOSPC");
  expect(await failureOf(landAttempt(id))).toMatchObject({ code: "LAND_REFUSED", errno: "ENOSPC" });
  writing.mockRestore();
  expect([git(repo, "status", "-s"), existsSync(`${repo}/new`)]).toEqual(["", false]);

  const own = systemError("EPIPE");
  expect(await failureOf(landAttempt(id, { onEvent: () => Promise.reject(own) }))).toBe(own);

  failOn("open", "index.lock", "EMFILE");
  expect(await failureOf(landAttempt(id))).toMatchObject({ code: "CLEANUP_FAILED", errno: "EMFILE" });
});
