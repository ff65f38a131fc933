import { chmodSync, chownSync, existsSync, readdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test, vi } from "vitest";
import { undo } from "../../src/entries/index.js";
import { COMMIT, listed, newProject, treeOf, warned } from "../support/checkpoints.js";
import { failureOf, scratchFolder, stateFiles, works } from "../support/outside.js";
import { inOwner, js, LIBRARY } from "../support/owner.js";
import { newWorld } from "../support/sandbox.js";

const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
const UNDO = `import { undo } from ${js(LIBRARY)}; import fs from "node:fs";`;
const stores = () => `${process.env.HAWSER_HOME}/checkpoints-v1`;
const storedBytes = () => stateFiles(stores()).reduce((sum, path) => sum + statSync(path).size, 0);
const random = (path, size) => `head -c ${size} /dev/urandom > ${path}`;

test("the store is private, an idle command stores nothing, and a change stores little more than its bytes", async () => {
  const project = newProject(`${random("a", "2M")}; mkdir d; ${COMMIT}`);
  await project.run("true");
  const stored = treeOf(stores());
  expect(await project.run("cat a > /dev/null")).toMatchObject({ changes: [], warnings: [] });
  expect(treeOf(stores())).toEqual(stored);
  const before = storedBytes();
  await project.run("echo more >> a; cp a copy");
  expect(storedBytes() - before).toBeLessThan(10_000);
  const modes = Object.values(treeOf(stores())).map((about) => about.split(" ", 2).join(" "));
  expect(new Set(modes)).toEqual(new Set(["folder 700", "file 600"]));
});

test("past the quota the oldest checkpoints go, and the others can still be undone", async () => {
  vi.stubEnv("HAWSER_CHECKPOINT_QUOTA", "1MiB");
  const project = newProject(random("a", "200K"));
  const steps = [];
  for (let count = 0; count < 6; count++)
    steps.push({ before: project.tree(), ...(await project.run(random("a", "200K"))) });
  expect(storedBytes()).toBeLessThan(2 ** 20);
  expect((await failureOf(undo(steps[0].checkpoint))).code).toBe("CHECKPOINT_NOT_FOUND");
  for (const { checkpoint, before } of steps.slice(-2).reverse()) {
    await undo(checkpoint);
    expect(project.tree()).toEqual(before);
  }
});

test("versions that no checkpoint needs go before any checkpoint does", async () => {
  vi.stubEnv("HAWSER_CHECKPOINT_QUOTA", "1MiB");
  const project = newProject("touch first second");
  const { checkpoint } = await project.run("rm first");
  await project.run("rm second");
  for (let count = 0; count < 4; count++) {
    project.sh(random("edited", "300K"));
    await project.run("true");
  }
  expect(storedBytes()).toBeLessThan(2 ** 20);
  expect((await undo(checkpoint)).restored).toEqual(["first"]);
});

test("checkpoints past their age go, with the stores of projects that are no longer used", async () => {
  const [old, current] = [newProject("echo 1 > a"), newProject("echo 1 > a")];
  const expired = await old.run("rm a");
  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 8 * 24 * 3600 * 1000);
  const { checkpoint } = await current.run("rm a");
  expect(readdirSync(stores()).filter((name) => !["pruned", "ids"].includes(name))).toHaveLength(1);
  expect((await failureOf(undo(expired.checkpoint))).code).toBe("CHECKPOINT_NOT_FOUND");
  expect((await undo(checkpoint)).restored).toEqual(["a"]);
});

test("a damaged store is noticed before an undo touches anything", async () => {
  const project = newProject("echo 1 > a; echo 2 > b");
  const { checkpoint } = await project.run("rm a b");
  project.sh(`echo 3 > ${stateFiles(stores()).find((path) => path.includes("/objects/"))}`);
  expect((await failureOf(undo(checkpoint))).message).toMatch(/Nothing .* was undone.*damaged/);
  expect(project.sh("ls")).toBe("");
});

test("a home folder, what holds it, and a project past the limit are refused, unless a warning was chosen", async () => {
  const project = newProject(`mkdir data; ${random("data/a", "600K")}`);
  const home = scratchFolder();
  vi.stubEnv("HOME", home);
  vi.stubEnv("HAWSER_CHECKPOINT_QUOTA", "1MiB");
  const touch = `touch ${project.cwd}/ran`;
  const reasons = { [home]: /is your home folder/, "/": /above your home/, [project.cwd]: /half of the quota.*data\// };
  for (const [cwd, reason] of Object.entries(reasons)) {
    const error = await failureOf(project.run(touch, { cwd }));
    expect(error).toMatchObject({ code: "CHECKPOINT_FAILED", message: expect.stringMatching(reason) });
  }
  expect(existsSync(`${project.cwd}/ran`)).toBe(false);
  const result = await project.run(touch, { checkpoint: "optional" });
  expect([result.checkpoint, warned(result)]).toEqual([undefined, expect.stringContaining("cannot be undone")]);
  expect(existsSync(`${project.cwd}/ran`)).toBe(true);
});

test("a command that takes the project past the limit can be undone, and says what is unlisted", async () => {
  vi.stubEnv("HAWSER_CHECKPOINT_QUOTA", "1MiB");
  const project = newProject("mkdir d; echo 1 > d/a");
  const result = await project.run(`rm d/a; ${random("large", "600K")}`);
  expect([listed(result), warned(result)]).toEqual([["deleted d/a"], expect.stringContaining("past the limits")]);
  const undone = await undo(result.checkpoint);
  expect([undone.restored, warned(undone)]).toEqual([["d/a"], expect.not.stringContaining("Still not")]);
  expect(project.read("d/a")).toBe("1\n");
});

test.runIf(works("unshare", "--mount"))(
  "a full disk stops a command, and loses nothing if it fills later",
  async () => {
    const [project, disk] = [newProject(`echo 1 > a; ${random("large", "2M")}`), scratchFolder()];
    const mount = `mount -t tmpfs -o size=1m,mode=700 none ${disk} && exec "$@"`;
    const body = `${UNDO} const options = { cwd: ${js(project.cwd)}, checkpoint: true };
    const refused = await run("touch ran", options).catch((error) => error.message);
    const isFreed = !fs.readdirSync("${disk}", { recursive: true }).some((path) => /objects.{40}/.test(path));
    fs.rmSync(options.cwd + "/large");
    const { checkpoint, changes, warnings } = await run("echo 2 > a; cat /dev/zero > ${disk}/filler", options);
    fs.rmSync("${disk}/filler");
    print({ refused, isFreed, changes, warnings, restored: (await undo(checkpoint)).restored });`;
    const env = { ...process.env, HAWSER_HOME: `${disk}/home` };
    expect(await inOwner(body, { wrapper: ["unshare", "--mount", "sh", "-c", mount, "sh"], env })).toEqual({
      refused: expect.stringMatching(/did not run.*is full/),
      isFreed: true,
      warnings: [{ code: "CHECKPOINT_FAILED", message: expect.stringContaining("could not be recorded") }],
      restored: ["a"],
    });
    expect(project.sh("ls; cat a")).toBe("a\n1\n");
  },
);

test.runIf(works(...NOBODY))(
  "an ordinary user gets back files and folders that are read-only or were made unreadable",
  async () => {
    const project =
      newProject(`mkdir -p fixed/in gone open secret; echo 1 | tee fixed/in/a gone/a open/a plain secret/a hidden
    chmod 444 fixed/in/a gone/a; chmod 555 fixed/in fixed gone; chmod 0 secret hidden; chown -R 65534:65534 .`);
    chmodSync(dirname(project.cwd), 0o755);
    chownSync(process.env.HAWSER_HOME, 65534, 65534);
    const before = project.tree();
    const script = `chmod u+w fixed/in/a gone; echo 2 | tee fixed/in/a open/a plain; rm -rf gone
    mkdir -p new/in; touch new/in/a open/added; chmod 0 open plain new/in/a new/in new`;
    const body = `${UNDO} const result = await run(${js(script)}, { cwd: ${js(project.cwd)}, checkpoint: true });
    print([result.outcome.code, result.warnings, (await undo(result.checkpoint)).warnings]);`;
    const env = { ...process.env, HOME: process.env.HAWSER_HOME };
    expect(await inOwner(body, { wrapper: NOBODY, env, cwd: "/" })).toEqual([0, [], []]);
    expect(project.tree()).toEqual(before);
  },
);

test("a sandboxed command can neither read the store nor remove it", async () => {
  const { project, shell } = newWorld();
  const script = `rm -r src; cat ${stores()}/*/objects/*/*; rm -rf ${stores()}`;
  const result = await shell("workspace", { checkpoint: true }).run(script);
  expect([listed(result), result.output.text]).toEqual([["deleted src/file"], expect.not.stringContaining("inside\n")]);
  await undo(result.checkpoint);
  expect(existsSync(`${project}/src/file`)).toBe(true);
});
