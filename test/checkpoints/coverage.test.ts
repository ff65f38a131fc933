import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { Restorer } from "../../src/checkpoints/undo/restore.js";
import { undo } from "../../src/entries/index.js";
import { COMMIT, fill, GIT, listed, newProject, treeOf, warned } from "../support/checkpoints.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { inOwner, js, LIBRARY } from "../support/owner.js";

const FILES = "mkdir src empty local; echo a > src/a; echo b > src/b; printf '.env\\nlocal/\\nbig/\\n' > .gitignore";
const WORK = "echo edited > src/a; echo new > new; echo key > .env; echo key > local/.env";
const withoutGit = (tree) => Object.entries(tree).filter(([path]) => !/^\.git(\/|$)/.test(path));

test("git reset --hard, git clean and sed -i are undone, and the repository is not touched", async () => {
  const project = newProject(`${FILES}; ${COMMIT}; ${WORK}`);
  const before = withoutGit(project.tree());
  const repository = () => treeOf(`${project.cwd}/.git`, { times: true });
  const untouched = repository();
  const edited = await project.run("sed -i s/b/c/ b", { cwd: `${project.cwd}/src` });
  expect([listed(edited), repository()]).toEqual([["modified src/b"], untouched]);
  await undo(edited.checkpoint);
  expect(repository()).toEqual(untouched);
  const result = await project.run("git reset -q --hard; git clean -qfdx");
  expect(listed(result)).toEqual([
    "deleted .env",
    "deleted empty",
    "deleted local/.env",
    "deleted new",
    "modified src/a",
  ]);
  expect(warned(result)).toBe("");
  await undo(result.checkpoint);
  expect(withoutGit(project.tree())).toEqual(before);
});

test("a moved HEAD is reported, and stays where it is", async () => {
  const project = newProject(`${FILES}; ${COMMIT}; echo 2 > src/a; ${GIT} commit -qam second`);
  const [from, to] = project.sh("git rev-parse HEAD HEAD~").split("\n");
  const result = await project.run("git reset -q --hard HEAD~");
  expect(warned(result)).toContain(`HEAD_MOVED: The command moved HEAD from ${from} (main) to ${to}`);
  expect(warned(await undo(result.checkpoint))).toContain(from);
  expect([project.read("src/a"), project.sh("git rev-parse HEAD").trim()]).toEqual(["2\n", to]);
});

test("a project that was removed whole comes back, except for its repository", async () => {
  const project = newProject(`${FILES}; ${COMMIT}; ${WORK}`);
  const before = withoutGit(project.tree());
  const result = await project.run(`rm -rf ${project.cwd}`);
  expect(warned(result)).toMatch(/NOT_RESTORABLE: \.git\/ .* was deleted/);
  expect(warned(await undo(result.checkpoint))).toMatch(/NOT_RESTORABLE: \.git\//);
  expect(Object.entries(project.tree())).toEqual(before);
});

test("a linked worktree and a submodule work again after their removal is undone", async () => {
  const project = newProject(`${FILES}; ${COMMIT}; git clone -q . ../lib; ${GIT} submodule -q add ../lib lib
    git worktree add -q ../linked; echo mine > lib/src/a; echo mine > ../linked/src/a`);
  const linked = await project.run("rm -rf ../linked", { cwd: `${project.cwd}/../linked` });
  const submodule = await project.run("rm -rf lib");
  for (const { checkpoint } of [linked, submodule]) expect(warned(await undo(checkpoint))).toBe("");
  expect(project.sh("git -C lib status -s; git -C ../linked status -s")).toBe(" M src/a\n M src/a\n");
});

test.each([{ PATH: "/nowhere" }, { HAWSER_PLATFORM: "posix", HAWSER_CONTAINMENT: "portable" }])(
  "works with %j",
  async (env) => {
    const project = newProject(`${FILES}; ${COMMIT}; ${WORK}`);
    const before = project.tree();
    const body = `const { changes, checkpoint } = await run(["/bin/rm", "-r", "src", "local"], { cwd: ${js(project.cwd)}, checkpoint: true });
    print([changes.length, (await (await import(${js(LIBRARY)})).undo(checkpoint)).restored.length]);`;
    expect(await inOwner(body, { env: { ...process.env, ...env } })).toEqual([3, 3]);
    expect(project.tree()).toEqual(before);
  },
);

test("a rewrite with the same size and mtime is seen, straight after a scan", async () => {
  const project = newProject("echo 0 > a; touch -d @1000 a");
  for (const digit of [1, 2, 3, 4, 5])
    expect(listed(await project.run(`echo ${digit} 1<> a; touch -d @1000 a`))).toEqual(["modified a"]);
});

test("a large file is moved back, reported when it is lost, and replaced only by force", async () => {
  const project = newProject("truncate -s 33M large; echo small > log; echo a > a");
  const { ino } = statSync(`${project.cwd}/large`);
  await undo((await project.run("mkdir d; mv large d/moved")).checkpoint);
  expect([statSync(`${project.cwd}/large`).ino, existsSync(`${project.cwd}/d`)]).toEqual([ino, false]);
  expect(warned(await project.run("mv large other; echo more >> other"))).toMatch(/large .* cannot be restored/);
  expect(warned(await undo((await project.run("truncate -s 33M added")).checkpoint))).toContain("did not remove added");

  const { checkpoint } = await project.run("truncate -s 33M log; echo b > a");
  project.sh("echo c > a");
  expect(await failureOf(undo(checkpoint))).toMatchObject({
    code: "UNDO_CONFLICT",
    message: expect.stringMatching(/again.*: a\..*No copy.*: log\./),
  });
  expect(warned(await undo(checkpoint, { force: true }))).toContain("replaced log by force");
  expect(project.read("log")).toBe("small\n");
});

test("a large ignored folder is left out, except for its tracked files", async () => {
  const project = newProject(`${FILES}; ${fill("big")}; echo kept > big/tracked; git init -q; git add -f big/tracked`);
  await undo((await project.run("mv big moved")).checkpoint);
  expect(project.sh("ls big | wc -l; ls")).toBe("1002\nbig\nempty\nlocal\nsrc\n");
  expect((await undo((await project.run("rm big/tracked; touch big/other")).checkpoint)).restored).toEqual([
    "big/tracked",
  ]);
  const result = await project.run("rm -rf big");
  expect([listed(result), warned(result)]).toEqual([
    ["deleted big/tracked"],
    expect.stringMatching(/big\/ .* cannot be restored/),
  ]);
  await undo(result.checkpoint);
  expect(project.sh("ls big; cat big/tracked")).toBe("tracked\nkept\n");
});

test("a folder that is left out is reported when it is emptied or made anew", async () => {
  const project = newProject(`${FILES}; ${fill("big")}; mkdir -p node_modules/a; git init -q`);
  expect(warned(await project.run("rm big/*"))).toMatch(/big\/ .* lost files/);
  expect(warned(await project.run("rm -rf node_modules; mkdir -p node_modules/b"))).toMatch(
    /node_modules\/ .* lost files/,
  );
  expect(warned(await project.run("rm -rf .git; git init -q"))).toMatch(/\.git\/ .* lost files/);
});

test("a folder that becomes large and ignored keeps its old files, and the result says what is unlisted", async () => {
  const project = newProject("mkdir out; echo mine > out/a; echo mine > out/b");
  const result = await project.run(`echo out > .gitignore; ${fill("out")}; echo lost > out/a`);
  expect(listed(result)).toEqual(["added .gitignore", "modified out", "modified out/a"]);
  expect(warned(await undo(result.checkpoint))).toContain("CHANGES_UNCERTAIN: Checkpoints now leave out out/");
  expect(project.sh("cat out/a out/b")).toBe("mine\nmine\n");
});

test("folders that are nested past the system's limit do not stop an undo", async () => {
  const project = newProject("echo a > a");
  const result = await project.run(`rm a; mkdir -p ${`${"d".repeat(200)}/`.repeat(25)}`);
  const undone = await undo(result.checkpoint).finally(() => project.sh("rm -rf d*"));
  expect([project.read("a"), warned(undone)]).toEqual(["a\n", expect.stringContaining("did not remove")]);
});

test("paths restores only some, and a conflict stops all of an undo unless it is forced", async () => {
  const project = newProject(`${FILES}; echo c > c`);
  const { checkpoint } = await project.run("rm -r src; echo 2 > c; mkdir made");
  expect((await undo(checkpoint, { paths: [`${project.cwd}/src/a`] })).restored).toEqual(["src/a"]);
  expect((await failureOf(undo(checkpoint, { paths: ["../c"] }))).code).toBe("INVALID_OPTION");
  project.sh("echo mine > c; echo mine > made/later");
  const edited = project.tree();
  expect(await failureOf(undo(checkpoint))).toMatchObject({
    code: "UNDO_CONFLICT",
    message: expect.stringContaining(": c."),
  });
  expect(project.tree()).toEqual(edited);
  const forced = await undo(checkpoint, { force: true });
  expect([project.sh("cat c src/b made/later"), warned(forced)]).toEqual([
    "c\nb\nmine\n",
    expect.stringContaining("command: made."),
  ]);
  await undo(forced.checkpoint);
  expect(project.tree()).toEqual(edited);
  expect((await failureOf(undo("nothing"))).code).toBe("CHECKPOINT_NOT_FOUND");
});

test("a file that is written while an undo runs is not replaced", async () => {
  const project = newProject("echo 1 > a");
  const { checkpoint } = await project.run("echo 2 > a");
  vi.spyOn(Restorer.prototype, "verify").mockImplementation(async () => writeFileSync(`${project.cwd}/a`, "3\n"));
  expect((await failureOf(undo(checkpoint))).message).toContain("something else wrote to a");
  expect(project.sh("ls -A; cat a")).toBe("a\n3\n");
});

test("an undo follows no link out of the project", async () => {
  const [project, outside] = [newProject(FILES), scratchFolder()];
  mkdirSync(`${outside}/src`);
  const [before, untouched] = [project.tree(), treeOf(outside, { times: true })];
  const { checkpoint } = await project.run("rm src/a");
  project.sh(`mv ../project ../away; ln -s ${outside} ../project`);
  expect((await failureOf(undo(checkpoint, { force: true }))).code).toBe("UNDO_CONFLICT");
  project.sh(
    `cd ${project.cwd.replace(/project$/, "")}; rm project; mv away project; rm -r project/src; ln -s ${outside}/src project/src`,
  );
  expect((await failureOf(undo(checkpoint))).code).toBe("UNDO_CONFLICT");
  await undo(checkpoint, { force: true });
  expect([project.tree()["src/a"], treeOf(outside, { times: true })]).toEqual([before["src/a"], untouched]);
});

test("a renamed folder gets back what was left out of it", async () => {
  const project = newProject("mkdir -p app/node_modules/a; cd app; touch b node_modules/a/b; git init -q");
  const before = project.tree();
  const undone = await undo((await project.run("mv app other; touch app")).checkpoint);
  expect([project.tree(), warned(undone)]).toEqual([before, ""]);
});

test("a scan runs no git that a command wrote into the project", async () => {
  const project = newProject("mkdir bin");
  vi.stubEnv("PATH", `bin:${project.cwd}/bin:${process.env.PATH}`);
  await project.run(`printf '#!/bin/sh\\ntouch ../ran' > bin/git; chmod +x bin/git; mkdir new`);
  expect(project.sh("ls ..")).toBe("project\n");
});
