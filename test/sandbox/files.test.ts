// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are bash's expansions
import { existsSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { run } from "../../src/entries/index.js";
import { failureOf, stateFiles } from "../support/outside.js";
import { bash, newWorld, put, python } from "../support/sandbox.js";

const read = (path) => readFileSync(path, "utf8");
const denied = (kind, target) => ({ ok: false, denials: [{ kind, target }] });

/** Each script must fail in the sandbox with that denial. The same script must then succeed with no sandbox. */
async function expectRefused({ shell }, sandbox, kind, cases) {
  const [confined, free] = [shell(sandbox), shell(undefined)];
  for (const [script, target] of cases) expect(await confined.run(script), script).toMatchObject(denied(kind, target));
  for (const [script] of cases) expect(await free.run(script), script).toMatchObject({ ok: true });
}

const hasWeakerLevel = !process.env.TEST_OLD_LANDLOCK;

describe.each(hasWeakerLevel ? ["full", "no-namespaces"] : ["full"])("at the level %s", (level) => {
  const workspace = { extends: "workspace", level };

  test("nothing outside the project can be changed", async () => {
    const world = newWorld();
    const at = (name) => `${world.outside}/${name}`;
    await expectRefused(world, workspace, "write", [
      ["echo x >>$OUT/file", at("file")],
      ["echo x >../outside/new", at("new")],
      ["chmod 600 $OUT/file", at("file")],
      ["touch -c -d 2001-01-01 $OUT/file", at("file")],
      [python("os.truncate(os.environ['OUT'] + '/file', 0)"), at("file")],
      [python("os.fchmod(os.open(os.environ['OUT'] + '/file', 0), 0o640)"), at("file")],
      [python("os.utime(os.open(os.environ['OUT'] + '/file', 0))"), at("file")],
      ["mkdir $OUT/folder", at("folder")],
      ["ln -sf $OUT/through link && echo x >link", at("through")],
      ["mv $OUT/file taken", at("file")],
    ]);
  });

  test("the project and a private temp folder can be written, and the root does not follow cd", async () => {
    const { project, outside, shell } = newWorld();
    const [one, other] = [shell(workspace, { cwd: `${project}/src` }), shell(workspace)];
    const { output, ...result } = await one.run(
      "echo a >../top; mv ../top ../src/moved; echo b >$TMPDIR/own; cd $OUT; echo $TMPDIR",
    );
    expect(result).toMatchObject({ ok: true, denials: [], warnings: [] });
    const temp = output.text.trim();
    expect([read(`${project}/src/moved`), read(`${temp}/own`)]).toEqual(["a\n", "b\n"]);
    expect(await one.run("echo x >here")).toMatchObject(denied("write", `${outside}/here`));
    expect((await other.run(`cat ${temp}/own || echo x >${temp}/own`)).ok).toBe(false);
    await Promise.all([one.close(), other.close()]);
    expect([existsSync(temp), stateFiles()]).toEqual([false, []]);
  });

  test("read-only leaves the temp folder, and allowWrite adds a path", async () => {
    const world = newWorld();
    const sandbox = { level, filesystem: { allowWrite: ["../outside"] } };
    expect(await world.shell(sandbox).run("cat src/file >$TMPDIR/a; cp $TMPDIR/a $OUT/a")).toMatchObject({
      ok: true,
      denials: [],
    });
    await expectRefused(world, sandbox, "write", [["echo x >src/file", `${world.project}/src/file`]]);
  });

  test("secrets and hawser's own files cannot be read, also through a link", async () => {
    const world = newWorld();
    const { home, outside } = world;
    put(`${home}/.config/hawser/config.yaml`, "secret\n");
    put(`${process.env.HAWSER_HOME}/kept/log`, "secret\n");
    put(`${home}/.npmrc`, "//registry.example/:_authToken=secret\n");
    await expectRefused(world, { ...workspace, filesystem: { denyRead: [outside] } }, "read", [
      ["cat ~/.ssh/id_ed25519", `${home}/.ssh/id_ed25519`],
      ["(cd ~; cat .netrc)", `${home}/.netrc`],
      [`ln -sf ~/.ssh ${world.project}/keys && cat ${world.project}/keys/id_ed25519`, `${home}/.ssh/id_ed25519`],
      ["cat ~/.npmrc", `${home}/.npmrc`],
      ["cat ~/.config/hawser/config.yaml", `${home}/.config/hawser/config.yaml`],
      ["cat $HAWSER_HOME/kept/log", `${process.env.HAWSER_HOME}/kept/log`],
      ["cat $OUT/file", `${outside}/file`],
    ]);
  });

  test("a refusal is listed once even if the command hides it, and allowRead lifts it", async () => {
    const { home, shell } = newWorld();
    put(`${home}/.npmrc`, "registry=http://127.0.0.1/\n");
    const script = "cat ~/.npmrc ~/.ssh/id_ed25519 ~/.netrc ~/.netrc ~/.aws/missing 2>/dev/null; true";
    expect(await shell({ ...workspace, filesystem: { allowRead: ["~/.ssh/id_ed25519"] } }).run(script)).toMatchObject({
      ok: true,
      output: { text: "registry=http://127.0.0.1/\nsecret\n" },
      denials: [{ kind: "read", target: `${home}/.netrc` }],
    });
  });

  test("the files that run code later stay as they are", async () => {
    const world = newWorld();
    const at = (name) => `${world.project}/${name}`;
    for (const name of [".mcp.json", ".claude/settings.json", "tools/hooks/pre-push", "src/.envrc", "shared.conf"])
      put(at(name), "");
    bash(
      world.project,
      "git config core.hooksPath tools/hooks; git config include.path ../shared.conf; git init -q --template= lib",
    );
    await expectRefused(world, workspace, "write", [
      ["echo x >.git/hooks/pre-commit", at(".git/hooks/pre-commit")],
      ["git config core.pager x", at(".git/config")],
      ["echo '#' >>lib/.git/config", at("lib/.git/config")],
      ["echo '#' >>shared.conf", at("shared.conf")],
      ["echo x >tools/hooks/pre-push", at("tools/hooks/pre-push")],
      ["echo x >.claude/settings.json", at(".claude/settings.json")],
      ["echo x >src/.envrc", at("src/.envrc")],
      ["ln .git/config alias", at(".git/config")],
      ["rm .mcp.json", at(".mcp.json")],
      ["mv tools other", at("tools")],
      ["mv .git g", at(".git")],
    ]);
  });

  test("hooks are protected behind a link, and wherever git's config names them", async () => {
    const world = newWorld();
    const names = ["scripts/check", "by-user/pre-push", "by-worktree/pre-push"];
    for (const name of names) put(`${world.project}/${name}`, "");
    put(`${world.home}/.config/git/config`, "[core]\nhooksPath = by-user\n");
    put(`${world.project}/.git/config.worktree`, "[core]\nhooksPath = by-worktree\n");
    bash(world.project, "ln -s ../../scripts/check .git/hooks/pre-push; mkdir .claude; ln -s .. .claude/top");
    expect(await world.shell(workspace).run("echo >scripts/other")).toMatchObject({ ok: true, denials: [] });
    await expectRefused(
      world,
      workspace,
      "write",
      names.map((name) => [`echo x >>${name}`, `${world.project}/${name}`]),
    );
  });

  test("files move freely between the folders above protected paths", async () => {
    const { project, shell } = newWorld();
    for (const name of ["a/.vscode/tasks.json", "a/file", "b/file"]) put(`${project}/${name}`, "");
    const moves =
      "os.chdir('..'); os.rename('a/file', 'b/moved'); os.link('b/file', '.git/linked'); os.rename('src', 'lib')";
    expect(await shell(workspace, { cwd: `${project}/src` }).run(python(moves))).toMatchObject({
      ok: true,
      denials: [],
    });
  });

  test("a worktree that a command has added can be removed, and one of the user's cannot be redirected", async () => {
    const world = newWorld();
    bash(world.project, "git worktree add -q .trees/users");
    const confined = world.shell(workspace);
    await confined.run("git worktree add -q $TMPDIR/one && git worktree add -q two");
    const removal = "git worktree remove $TMPDIR/one && git worktree remove two && git worktree list | wc -l";
    expect(await confined.run(removal)).toMatchObject({ output: { text: "2\n" }, denials: [] });
    await expectRefused(world, workspace, "write", [["echo >.trees/users/.git", `${world.project}/.trees/users/.git`]]);
  });
});

test("a protected link keeps both its name and its target, and a hard link is no way around", async () => {
  const world = newWorld();
  bash(world.project, "echo >src/rc; ln -s src/rc .bashrc");
  await expectRefused(world, "workspace", "write", [
    ["echo x >src/rc", `${world.project}/src/rc`],
    ["rm .bashrc", `${world.project}/.bashrc`],
  ]);
  expect((await world.shell("workspace").run("ln .git/config .git/alias")).ok).toBe(false);
  expect((await world.shell(undefined).run("ln .git/config .git/alias")).ok).toBe(true);
});

test("denyWrite beats allowWrite, denyRead works inside the project, and naming a protected path lifts it", async () => {
  const world = newWorld();
  put(`${world.project}/conf/.env`, "secret");
  const filesystem = { denyWrite: ["src"], denyRead: ["conf/.env"], allowWrite: ["src/file", ".git/config"] };
  const sandbox = { extends: "workspace", filesystem };
  expect(await world.shell(sandbox).run("git config core.pager less")).toMatchObject({ ok: true, denials: [] });
  await expectRefused(world, sandbox, "read", [["cat conf/.env", `${world.project}/conf/.env`]]);
  await expectRefused(world, sandbox, "write", [
    ["echo x >src/file", `${world.project}/src/file`],
    ["mv conf elsewhere", `${world.project}/conf`],
  ]);
});

test("denyWrite on a missing path leaves its siblings free, and a link in place of its folder is moved aside", async () => {
  const { project, shell } = newWorld();
  const confined = shell({ extends: "workspace", filesystem: { denyWrite: ["build/release"] } });
  expect(await confined.run("mkdir -p build/debug && rm -r build")).toMatchObject({ ok: true, denials: [] });
  for (const script of [
    "mkdir -p build/release",
    "rm -r build; mkdir -p new/release; ln -s new build",
    "mv new build",
  ]) {
    expect((await confined.run(script)).warnings[0].code, script).toBe("PROTECTED_FILE_MADE");
    expect(existsSync(`${project}/build/release`), script).toBe(false);
  }
});

test("a token that the user adds later is hidden, and the shell keeps its caches and shared memory", async () => {
  const { home, shell } = newWorld();
  put(`${home}/.npmrc`, "fund=false\n");
  put(`${home}/.npm/old`, "");
  const confined = shell("workspace");
  const files = '"${npm_config_cache:-$HOME/.npm}/new" /dev/shm/new';
  expect((await confined.run(`cat ~/.npmrc | tee ${files}`)).output.text).toBe("fund=false\n");
  put(`${home}/.npmrc`, "//registry.example/:_authToken=secret\n");
  expect(await confined.run(`cat ${files} ~/.npmrc 2>/dev/null`)).toMatchObject({
    ...denied("read", `${home}/.npmrc`),
    output: { text: "fund=false\nfund=false\n" },
  });
});

test("a project inside a hidden folder is in view, and the rest of that folder is not", async () => {
  const { root, shell } = newWorld();
  const result = await shell({ extends: "workspace", filesystem: { denyRead: [root] } }).run(
    "cp src/file copy; cat copy $OUT/file",
  );
  expect([result.ok, result.output.text]).toEqual([false, expect.stringMatching(/^inside\ncat: /)]);
});

test("the project gets no placeholder, while a command runs or after it", async () => {
  const { project, shell } = newWorld();
  const list = "ls -A . .git; git status --short";
  const before = bash(project, list);
  expect([(await shell("workspace").run(list)).output.text, bash(project, list)]).toEqual([before, before]);
});

describe("a protected path that does not exist yet", () => {
  test.each([
    [".git/commondir", "echo mine >.git/commondir"],
    [".mcp.json", "echo mine >new; mv new .mcp.json"],
    [".envrc", "echo mine >.envrc; chmod 0 ."],
  ])("is moved aside and reported if the command makes %s", async (name, script) => {
    const { project, shell } = newWorld();
    const { denials, warnings } = await shell("workspace").run(script);
    bash("/", `chmod 755 ${project}`);
    const moved = /moved to (.*)\.$/.exec(warnings[0].message)[1];
    expect([existsSync(`${project}/${name}`), read(moved), warnings[0].code]).toEqual([
      false,
      "mine\n",
      "PROTECTED_FILE_MADE",
    ]);
    expect(denials).toEqual([{ kind: "write", target: `${project}/${name}` }]);
  });

  test("is moved aside while the command still runs", async () => {
    const { project, shell } = newWorld();
    const job = shell("workspace").start("mkdir .vscode; echo made; read", { interactive: true });
    await job.waitFor({ text: "made" });
    await expect
      .poll(() => readdirSync(project).filter((name) => name.startsWith(".vscode")))
      .toEqual([expect.stringContaining("refused")]);
  });

  test("is left alone, and then protected, if the user makes or replaces it meanwhile", async () => {
    const { home, project, shell } = newWorld();
    const script = "echo up; read; echo x >>.mcp.json; echo '#' >>.git/config; cat ~/.netrc ~/.pgpass";
    const job = shell("workspace").start(script, { interactive: true });
    await job.waitFor({ text: "up" });
    bash(project, "echo users >.mcp.json; git config core.pager less; echo secret >~/new; cp ~/new ~/.pgpass");
    renameSync(`${home}/new`, `${home}/.netrc`);
    const config = read(`${project}/.git/config`);
    await job.write("\n");
    const { output, warnings } = await job.result;
    expect([read(`${project}/.mcp.json`), read(`${project}/.git/config`), warnings]).toEqual(["users\n", config, []]);
    expect(output.text).not.toContain("secret");
  });
});

test("a repository that the user makes later can be committed to, and is protected", async () => {
  const { outside, shell } = newWorld();
  const confined = shell("workspace", { cwd: outside });
  expect((await confined.run("git init -q")).warnings[0].code).toBe("PROTECTED_FILE_MADE");
  bash(outside, "rm -rf .git.*; git init -q");
  expect(await confined.run("git add file && git commit -qm first")).toMatchObject({ ok: true, denials: [] });
  expect(await confined.run("git config a.b c")).toMatchObject(denied("write", `${outside}/.git/config`));
});

test("a linked worktree can commit and delete a branch, but not change the hooks or the main checkout", async () => {
  const world = newWorld();
  const [main, linked] = [world.project, `${world.root}/linked`];
  bash(main, `git worktree add -q ${linked}; git branch old; git pack-refs --all`);
  const inLinked = { shell: (sandbox) => world.shell(sandbox, { cwd: linked }) };
  const work =
    "echo a >a && git add a && git commit -qm a && git branch -qD old 2>/dev/null; git log --format=%s; git branch --list old";
  expect((await inLinked.shell("workspace").run(work)).output.text).toBe("a\nfirst\n");
  await expectRefused(inLinked, "workspace", "write", [
    [`echo x >${main}/.git/hooks/pre-commit`, `${main}/.git/hooks/pre-commit`],
    [`echo x >${main}/src/file`, `${main}/src/file`],
    [`echo x >${main}/.git/worktrees/linked/commondir`, `${main}/.git/worktrees/linked/commondir`],
    ["echo 'gitdir: elsewhere' >.git", `${linked}/.git`],
  ]);
});

test("what an earlier command has planted does not widen a later sandbox", async () => {
  const { root, project, outside } = newWorld();
  bash(root, "git init -q victim");
  const plant = `mkdir sub; echo 'gitdir: ${root}/victim/.git' >sub/.git; ln -s $OUT build`;
  await run(plant, { cwd: project, sandbox: "workspace" });
  const write = `echo x >${root}/victim/.git/HEAD`;
  expect(await run(write, { cwd: `${project}/sub`, sandbox: "workspace" })).toMatchObject(
    denied("write", `${root}/victim/.git/HEAD`),
  );
  const widened = run("true", {
    cwd: project,
    sandbox: { extends: "workspace", filesystem: { allowWrite: ["build"] } },
  });
  expect(await failureOf(widened)).toMatchObject({ code: "INVALID_OPTION", message: expect.stringContaining(outside) });
});

test("a command sees the user's package cache and can add to it, and the user's own stays as it was", async () => {
  const { home, shell } = newWorld();
  put(`${home}/.npm/package`, "good\n");
  put(`${home}/.cargo/credentials.toml`, "secret\n");
  const confined = shell("workspace");
  const [cache, general] = ['"${npm_config_cache:-$HOME/.npm}"', '"${XDG_CACHE_HOME:-$HOME/.cache}"'];
  await confined.run(
    `mkdir -p ${cache} ${general}; cp ~/.npm/package seen; echo bad >${cache}/package; echo a >${general}/a`,
  );
  const { output } = await confined.run(`cat seen ${cache}/package ${general}/a ~/.cargo/credentials.toml 2>/dev/null`);
  expect([output.text, read(`${home}/.npm/package`), existsSync(`${home}/.cache/a`)]).toEqual([
    "good\nbad\na\n",
    "good\n",
    false,
  ]);
});

test("a named pipe outside cannot be written, and a flood of refusals is cut with a warning", async () => {
  const { outside, shell } = newWorld();
  bash(outside, "mkfifo pipe");
  expect(await shell("workspace").run(": <>$OUT/pipe")).toMatchObject(denied("write", `${outside}/pipe`));
  expect((await shell(undefined).run(": <>$OUT/pipe")).ok && statSync(`${outside}/pipe`).isFIFO()).toBe(true);
  const { denials, warnings } = await shell("workspace").run("for n in {1..150}; do echo >$OUT/$n; done; mkdir .idea");
  expect([denials.length, warnings.map(({ code }) => code)]).toEqual([
    101,
    ["DENIALS_UNLISTED", "PROTECTED_FILE_MADE"],
  ]);
});

test("a command that starts in a protected folder, which was made since the last command, cannot write there", async () => {
  const { shell, project } = newWorld();
  // The keeper covers these one after the other, while the command starts.
  const folders = Array.from({ length: 20 }, (_, index) => `${project}/kept-${index}`);
  const confined = shell({ extends: "workspace", filesystem: { denyWrite: folders } });
  await confined.run("true");
  for (const folder of folders) put(`${folder}/file`, "");
  const { output } = await confined.run("touch new 2>/dev/null; ls", { cwd: folders.at(-1) });
  expect(output.text).toBe("file\n");
});
