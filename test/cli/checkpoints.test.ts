import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { withStore } from "../../src/checkpoints/checkpoint.js";
import { Store } from "../../src/checkpoints/store/store.js";
import { textHunks } from "../../src/cli/checkpoints/hunks.js";
import { jobOf } from "../support/jobs.js";
import { newMarker, scratchFolder } from "../support/outside.js";
import { HAWSER, quoted, startProcess } from "../support/owner.js";
import { ROOT } from "../support/programs.js";

const sh = (cwd, script, input?) =>
  execFileSync("bash", ["-ec", script], { cwd, input, stdio: "pipe" }).toString("latin1");

function newProject(script) {
  const folder = `${realpathSync(scratchFolder())}/project`;
  mkdirSync(folder);
  sh(folder, script);
  const start = (args, options = {}) =>
    startProcess([...HAWSER, ...args], { cwd: folder, stdio: ["ignore", "pipe", "pipe"], ...options });
  const hawser = (...args) => start(args).ended;
  const json = async (...args) => JSON.parse((await hawser(...args, "--json")).stdout);
  return {
    folder,
    start,
    hawser,
    json,
    read: (path) => readFileSync(`${folder}/${path}`, "utf8"),
    change: async (command) => (await json("run", "--checkpoint", command)).checkpoint,
    inTerminal: (...args) =>
      startProcess(["script", "-qec", `exec ${quoted([...HAWSER, ...args])}`, "/dev/null"], {
        cwd: folder,
        env: { ...process.env, TERM: "xterm" },
      }),
  };
}

test("a run says what it changed, and each undo goes one command back", async () => {
  const { hawser, json, change, read } = newProject("echo 1 > a");
  expect(await hawser("run", "--checkpoint", "true")).toMatchObject({ code: 0, stdout: "", stderr: "" });
  const first = await change("echo 2 > a");
  const { code, stderr } = await hawser("run", "--checkpoint", "rm a; exit 3");
  const [, second] = /^hawser: Deleted a\nhawser: To undo: hawser undo (\w+) .*\n$/.exec(stderr);
  expect(code).toBe(3);

  const undone = await hawser("undo");
  expect(undone.stdout).toContain(`Undid ${second}: rm a; exit 3\n  restored  a\nTo take this undo back: hawser undo `);
  expect(read("a")).toBe("2\n");
  const { id, checkpoint } = await json("undo");
  expect([id, read("a")]).toEqual([first, "1\n"]);
  const nothing = await hawser("undo", "--json");
  expect([nothing.code, JSON.parse(nothing.stdout).error.code]).toEqual([1, "CHECKPOINT_NOT_FOUND"]);

  await hawser("undo", checkpoint);
  expect(read("a")).toBe("2\n");
  expect((await json("changes", "--all")).checkpoints.slice(-2)).toMatchObject([
    { id: second, undone: true, changes: [{ path: "a", kind: "deleted" }] },
    { id: first, undone: false, command: "echo 2 > a" },
  ]);
});

test("in a subfolder, an undo takes paths from there, has a dry run, and names --force", async () => {
  const { hawser, json, change, read, folder } = newProject("mkdir sub; echo old | tee a sub/a");
  await change("echo new | tee a sub/a");
  writeFileSync(`${folder}/a`, "mine\n");
  const refused = await hawser("undo", "--cwd", "sub");
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/: a\. Use --force .* --path\.\n$/)]);
  expect(await json("undo", "--dry-run", "--force")).toMatchObject({ dryRun: true, restored: ["a", "sub/a"] });
  expect([read("a"), read("sub/a")]).toEqual(["mine\n", "new\n"]);
  await hawser("undo", "--cwd", "sub", "--", "a");
  expect([read("a"), read("sub/a")]).toEqual(["mine\n", "old\n"]);
  await hawser("undo", "--force");
  expect(read("a")).toBe("old\n");
});

test("a deleted project comes back from the directory that went with it", () => {
  const { folder, read } = newProject("mkdir sub; echo kept > sub/a");
  const hawser = quoted(HAWSER);
  const output = sh(folder, `cd sub; ${hawser} run --checkpoint --cwd .. 'rm -rf ../project'; ${hawser} undo 2>&1`);
  expect([read("sub/a"), output]).toEqual(["kept\n", expect.stringContaining('cd "$PWD"')]);
});

test("git apply -R takes the diff back, byte for byte, and a terminal gets no control character", async () => {
  const { folder, hawser, change, inTerminal } = newProject(String.raw`
    seq 40 > lines; printf 'a\r\nb\r\nc\rd' > crlf; printf 'caf\351\n' > latin; printf x > 'two words'; : > empty
    echo x > $'odd"\n\377'; echo x > mode; ln -s lines link; echo x > to-link; echo x > to-folder; mkdir hollow
    head -c 300 /dev/urandom > binary; printf '\0' | cat - binary > data; echo x > emptied`);
  const tree = () => sh(folder, "find . ! -type d -printf '%p %y %m %l\\n' -type f -exec cksum {} \\; | sort");
  const before = tree();
  const id = await change(String.raw`
    sed -i '3d; 30s/$/!/' lines; printf 'a\r\nB\r\nc\rd\n' > crlf; printf 'th\351\n' > latin; printf y > 'two words'
    rm empty odd* to-link to-folder; chmod +x mode; ln -sf crlf link; ln -s lines to-link; rmdir hollow; : > emptied
    mkdir to-folder; : > to-folder/new; echo more >> data; printf '\033[2J\n' > $'\033[2J' # ${"\x1b[2J"}`);

  const plain = await hawser("changes", id, "--path", "data", "--path", "hollow");
  expect(plain.stdout).toMatch(/^diff --git a\/data b\/data\n.*\nBinary files a\/data and b\/data differ\n$/);
  expect(plain.stderr).toContain("empty folders: hollow/ (deleted)");
  for (const flags of [[id], [id, "--stat"]]) {
    const { stdout } = await inTerminal("changes", ...flags).ended;
    expect([stdout.includes("\\x1b[2J"), stdout.includes("\x1b")]).toEqual([true, false]);
  }
  const { bytes } = await hawser("changes", id, "--binary");
  expect(bytes.toString()).toContain("@@ -1,6 +1,5 @@\n 1\n 2\n-3\n 4\n");
  sh(folder, "git init -q ../git; git --git-dir ../git/.git --work-tree . apply -R", bytes);
  expect(tree()).toBe(before);
});

test("a comparison that is out of time replaces the whole text", () => {
  expect(textHunks("a\nb\n", "a\nc", 0)).toBe("@@ -1,2 +1,2 @@\n-a\n-b\n+a\n+c\n\\ No newline at end of file\n");
});

test("without a checkpoint the command does not run, unless the checkpoint is optional", async () => {
  const { start, folder } = newProject("echo 1 > a");
  const run = (flag) => start(["run", flag, "touch ran"], { env: { ...process.env, HOME: folder } }).ended;
  expect(await run("--checkpoint")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("--checkpoint-optional"),
  });
  expect(existsSync(`${folder}/ran`)).toBe(false);
  expect(await run("--checkpoint-optional")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("cannot be undone"),
  });
  expect(existsSync(`${folder}/ran`)).toBe(true);
});

test("a slow checkpoint shows in a terminal, and Ctrl-C ends it even with --pty", async () => {
  const { folder, inTerminal } = newProject("echo 1 > a");
  // The checkpoint is slow because it has to wait for the store.
  const { code, stdout } = await withStore(new Store(process.env.HAWSER_HOME, folder), undefined, async () => {
    const terminal = inTerminal("run", "--checkpoint", "--pty", "touch ran");
    let shown = "";
    terminal.stdout.on("data", (bytes) => {
      shown += bytes;
    });
    await expect.poll(() => shown).toContain("making a checkpoint");
    terminal.stdin.write("\x03");
    return terminal.ended;
  });
  expect(stdout).toContain("\r\x1b[Khawser: Interrupted during the checkpoint. The command did not run.");
  expect([code, existsSync(`${folder}/ran`)]).toEqual([130, false]);
});

test("reconcile records the command of a killed owner, and removes expired checkpoints", async () => {
  const { start, hawser, json, read, folder } = newProject("echo 1 > a");
  const marker = newMarker();
  const owner = start(["run", "--checkpoint", `rm a; ${marker.sleep}`]);
  await marker.running();
  expect((await hawser("changes")).stdout).toContain("[still running] rm a;");
  expect(await hawser("undo")).toMatchObject({ code: 1, stderr: expect.stringContaining("still running") });
  const job = await jobOf(marker.pids()[0]);
  owner.kill("SIGKILL");
  await owner.ended;
  expect((await json("reconcile", "--dry-run")).checkpoints).toMatchObject([
    { action: "would record", project: folder },
  ]);
  expect((await json("reconcile")).checkpoints).toMatchObject([{ action: "recorded" }]);
  expect((await hawser("changes")).stdout).toMatch(/\[interrupted\] rm a;.*\n {4}Deleted a\n$/);
  await hawser("undo", job.id);
  expect(read("a")).toBe("1\n");

  const env = { ...process.env, HAWSER_CHECKPOINT_MAX_AGE: "1ms" };
  expect((await start(["reconcile", "--dry-run"], { env }).ended).stdout).toMatch(/Would remove \d expired/);
  expect((await start(["reconcile"], { env }).ended).stdout).toMatch(/Removed \d old checkpoints/);
  expect((await json("changes")).checkpoints).toEqual([]);
});

test("the bundle of a plain run holds none of the code of checkpoints", () => {
  const holds = (name) => readFileSync(`${ROOT}dist/lib/${name}.cjs`, "latin1").includes("hawser-index");
  expect([holds("run"), holds("run-checkpoint")]).toEqual([false, true]);
});
