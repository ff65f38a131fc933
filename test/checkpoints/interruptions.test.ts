import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { lastToUndo } from "../../src/checkpoints/history.js";
import { Store } from "../../src/checkpoints/store/store.js";
import { createShell, undo } from "../../src/entries/index.js";
import { listed, newProject, warned } from "../support/checkpoints.js";
import { descendantsOf, failureOf, isAlive, newMarker, pause } from "../support/outside.js";
import { inOwner, js, LIBRARY, startOwner } from "../support/owner.js";

const lastIn = ({ cwd }) => lastToUndo(new Store(process.env.HAWSER_HOME, cwd));
const runInOwner = ({ cwd }, script, env = {}) =>
  startOwner(`print(await run(${js(script)}, { cwd: ${js(cwd)}, checkpoint: true }))`, {
    env: { ...process.env, ...env },
  });

test.each(["keeper", "portable"])("a killed owner's command is undone on %s, and later work stays", async (backEnd) => {
  const [project, marker] = [newProject("mkdir d; echo 1 | tee a b c d/e"), newMarker()];
  const owner = runInOwner(project, `rm a; echo 2 > b; touch added; ${marker.sleep}`, { HAWSER_CONTAINMENT: backEnd });
  await marker.running();
  const processes = descendantsOf(owner.pid);
  owner.kill("SIGKILL");
  await expect.poll(() => processes.filter(({ pid }) => isAlive(pid))).toEqual([]);
  await pause(20); // the file system's clock must tick
  project.sh("echo mine | tee c later");
  const { id } = await lastIn(project);
  expect(await failureOf(undo(id))).toMatchObject({ code: "UNDO_CONFLICT", message: expect.stringContaining(": c.") });
  await undo(id, { paths: ["a", "b", "added"] });
  expect(project.sh("ls; cat a b c later")).toBe("a\nb\nc\nd\nlater\n1\n1\nmine\nmine\n");
});

test("after a power cut, work since the boot is not taken for the command's", async () => {
  const project = newProject("echo 1 > a");
  const { checkpoint } = await project.run("cp -r $HAWSER_HOME/checkpoints-v1/*/running ..; sed -i s/1/2/ a");
  // The store is put back as it was during the command, with a time before the boot and an owner that has ended.
  const { folder } = new Store(process.env.HAWSER_HOME, project.cwd);
  const dead = await inOwner(`print((await run("echo $HAWSER_TREE")).output.text.trim().replace(/\\.[^.]*$/, ""))`);
  project.sh(`mv ../running/* ${folder}/running/${dead}; rm ${folder}/records/*
    sed -i 's/"startedAt":[0-9]*/"startedAt":1/' ${folder}/running/*/*.json; echo mine > later`);
  expect((await failureOf(undo(checkpoint))).code).toBe("UNDO_CONFLICT");
  await undo(checkpoint, { force: true });
  expect(project.sh("cat a later")).toBe("1\nmine\n");
});

test("a command that timed out or was aborted has its changes", async () => {
  const [project, marker, stop] = [newProject("touch a b"), newMarker(), new AbortController()];
  const running = project.run(`rm a; ${marker.sleep}`, { signal: stop.signal });
  await marker.running();
  stop.abort();
  const aborted = await running;
  const late = await project.run(`rm b; ${marker.sleep}`, { timeoutMs: 700 });
  expect([listed(aborted), late.outcome.kind, listed(late)]).toEqual([["deleted a"], "timeout", ["deleted b"]]);
  for (const { checkpoint } of [aborted, late]) await undo(checkpoint);
  expect(project.sh("ls")).toBe("a\nb\n");
});

test("an undo that was killed can be finished, and leaves no draft", async () => {
  const project = newProject("mkdir d locked; echo 1 | tee a d/a d/b f locked/a locked/z; chmod 555 locked");
  const before = project.tree();
  const script = "chmod 755 locked; rm -r d f locked/?; chmod 555 locked; touch d added; mkdir f; echo 2 > a";
  const { checkpoint } = await project.run(script);
  // The owner kills itself just before the second file gets its name.
  const owner = startOwner(`import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
    const { renameSync } = fs; let count = 0;
    fs.renameSync = (from, to) => {
      if (String(from).includes(".hawser-undo-") && ++count === 2) process.kill(process.pid, "SIGKILL");
      renameSync(from, to);
    };
    syncBuiltinESMExports();
    await (await import(${js(LIBRARY)})).undo(${js(checkpoint)});`);
  expect((await owner.ended).signal).toBe("SIGKILL");
  expect(readdirSync(`${project.cwd}/locked`).sort()).toEqual([expect.stringMatching(/^\.hawser-undo-/), "z"]);
  expect((await lastIn(project)).id).toBe(checkpoint);
  await undo(checkpoint);
  expect(project.tree()).toEqual(before);
});

test("what a command left running gets a checkpoint of its own", async () => {
  const project = newProject("touch a b; mkfifo ../go");
  await using shell = await createShell({ cwd: project.cwd, checkpoint: true });
  const result = await shell.run("rm a; (read < ../go; rm b) &");
  expect(listed(result)).toEqual(["deleted a"]);
  project.sh("echo > ../go");
  await expect.poll(async () => (await lastIn(project)).command).toMatch(/^left running by: rm a/);
  expect((await undo((await lastIn(project)).id)).restored).toEqual(["b"]);
});

test("commands that overlap say so, within one owner and between two", async () => {
  const project = newProject("touch a b c d e; mkfifo ../go");
  const uncertain = /CHANGES_UNCERTAIN: Other commands/;
  const isGone = (name) => expect.poll(() => existsSync(`${project.cwd}/${name}`)).toBe(false);
  const first = project.run("rm a; read < ../go");
  await isGone("a");
  await project.run("rm b; echo > ../go", { checkpoint: false });
  expect([listed(await first), warned(await first)]).toEqual([
    ["deleted a", "deleted b"],
    expect.stringMatching(uncertain),
  ]);

  const owner = runInOwner(project, "rm c; read < ../go");
  await isGone("c");
  const own = await project.run("rm d");
  project.sh("echo > ../go");
  const other = JSON.parse((await owner.ended).stdout);
  expect([listed(own), listed(other)]).toEqual([["deleted d"], ["deleted c", "deleted d"]]);
  for (const result of [own, other]) expect(warned(result)).toMatch(uncertain);
  expect(warned(await project.run("rm e"))).toBe("");
});
