import { expect, test } from "vitest";
import { Scope } from "../../src/core/scope.js";

test("releases newest first, each once, goes on past a failure, and retries only that", async () => {
  const [scope, calls] = [new Scope(), []];
  scope.defer(() => calls.push("first"));
  scope.defer(() => calls.push("flaky") === 2 && Promise.reject("busy"));
  scope.defer(() => calls.push("last"));
  expect(await Promise.all([scope.release(), scope.release(), scope.release()])).toEqual([["busy"], [], []]);
  expect(calls).toEqual(["last", "flaky", "first", "flaky"]);
});
