// A pipeline's owner that runs out of descriptors in the middle of a step.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { newRepository } from "../support/agents.js";
import { inOwner, js } from "../support/owner.js";
import { ROOT } from "../support/programs.js";

const workspaces = () => readdirSync(`${process.env.HAWSER_HOME}/workspaces`);
const importing = `const { runPipeline } = await import(${js(`${ROOT}dist/lib/pipelines.js`)});`;

test("a workspace that its owner could only half remove is removed by the guardian", async () => {
  const body = `import { promises as fs, readdirSync } from "node:fs"; ${importing}
    const { rm } = fs;
    const isBeingRemoved = (path) => /workspaces\\/v1-[^/]*$/.test(path);
    const full = Object.assign(new Error("too many open files"), { code: "EMFILE" });
    fs.rm = (path, options) => (isBeingRemoved(path) ? Promise.reject(full) : rm(path, options));
    (await import(${js(`${ROOT}dist/lib/index.js`)})).configure({ onWarning() {} });
    const { status } = await runPipeline({ repo: ${js(newRepository())}, steps: [{ name: "s", run: "true" }] });
    print([status, readdirSync(process.env.HAWSER_HOME + "/workspaces").length]);`;
  expect(await inOwner(body)).toEqual(["passed", 1]);
  await expect.poll(workspaces).toEqual([]);
});
