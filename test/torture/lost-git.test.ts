import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { expect, test, vi } from "vitest";
import { runPipeline } from "../../src/entries/pipelines.js";
import { newRepository, standIn } from "../support/agents.js";
import { codesOf } from "../support/pipelines.js";

test.each(["write-tree", "update-index"])("a keeper killed under a pipeline's git %s is retried", async (name) => {
  const [repo, git] = [newRepository(), execFileSync("which", ["git"], { encoding: "utf8" }).trim()];
  const bin = standIn(
    `[[ " $* " = *" ${name} "* ]] && mkdir "$0.once" && kill -KILL $PPID && sleep 60`,
    `exec ${git} "$@"`,
  );
  execFileSync("mv", [bin, `${dirname(bin)}/git`]);
  vi.stubEnv("PATH", `${dirname(bin)}:${process.env.PATH}`);
  const { status, setup, steps } = await runPipeline({
    repo,
    backoff: "1ms",
    steps: [{ name: "a", run: "echo >new" }],
  });
  const failures = Object.values(codesOf([...setup, ...steps]))
    .flat()
    .filter((code) => code !== "ok");
  expect([status, failures]).toEqual(["passed", ["WORKER_LOST"]]);
});
