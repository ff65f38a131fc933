// A sandboxed shell's waiting bash is confined as one that starts at the call. Every file and server here is the test's own.
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { checkedPolicy } from "../../src/sandbox/policy.js";
import { Sandbox } from "../../src/sandbox/sandbox.js";
import { createShell as createHostedShell } from "../support/hosted.js";
import { descendantsOf, isAlive, pause, signal } from "../support/outside.js";
import { js, startOwner } from "../support/owner.js";
import { bash, newWorld, put } from "../support/sandbox.js";
import { countingServer } from "../support/sandboxed-files.js";
import { bashAtGate, SOON, waitingUnder } from "../support/standby.js";

const WEAKER = { extends: "workspace", level: "no-namespaces" };
/** That level gives rights to each file beside the home folder's parents, and other tests change those in the temp folder. */
const QUIET_WEAKER = { ...WEAKER, filesystem: { denyRead: [process.env.TEST_SCRATCH ?? tmpdir()] } };

/** Runs two scripts, after which a bash waits. `after` makes a change while one waits, and then runs a script. */
async function primed(shell) {
  for (const _ of [1, 2]) await shell.run("true");
  return async function after(change: (pid: number) => unknown, script: string, options = {}) {
    const { pid } = await bashAtGate();
    await change(pid);
    const { output, denials, warnings } = await shell.run(`echo $$; ${script}`, options);
    const [first, ...rest] = output.text.split("\n");
    await expect.poll(() => isAlive(pid), SOON).toBe(false);
    return { waited: first === `${pid}`, text: rest.join("\n"), denials, warnings };
  };
}

const nothing = () => undefined;
const denied = (kind: string, target: string) => [{ kind, target }];

describe.runIf(process.platform === "linux")("a waiting bash in a sandbox", () => {
  test.for(["workspace", QUIET_WEAKER])("is confined, uses no CPU, and ends with its shell: %o", async (policy) => {
    const { shell, home, outside } = newWorld();
    const confined = shell(policy);
    const after = await primed(confined);
    const attempts = "touch made; echo x >$OUT/file; cat ~/.netrc";
    const { waited, text, denials } = await after(nothing, `{ ${attempts}; } 2>/dev/null; ls made`);
    expect([waited, text, fs.readFileSync(`${outside}/file`, "utf8")]).toEqual([true, "made\n", "outside\n"]);
    expect(denials).toEqual([...denied("write", `${outside}/file`), ...denied("read", `${home}/.netrc`)]);

    async function isIdle(pid: number) {
      const { parent } = waitingUnder()[0];
      const threads = [pid, ...fs.readdirSync(`/proc/${parent}/task`)];
      const switches = () => threads.map((id) => fs.readFileSync(`/proc/${id}/status`, "utf8").match(/^vol.*/m)[0]);
      await pause(30);
      const before = switches();
      await pause(150);
      expect(switches()).toEqual(before);
    }
    expect(await after(isIdle, "true")).toEqual({ waited: true, text: "", denials: [], warnings: [] });
    await bashAtGate();
    await confined.close();
    expect(waitingUnder()).toEqual([]);
  });

  test("is gone after its owner is killed, as are the holder and the temp folder", async () => {
    const owner = startOwner(`const shell = createShell({ cwd: ${js(newWorld().project)}, sandbox: "workspace" });
      await shell.run("touch $TMPDIR/file");
      print((await shell.run("echo $TMPDIR; realpath $TMPDIR")).output.text.trim().split("\\n"));
      process.stdin.resume();`);
    await bashAtGate(owner.pid);
    await expect.poll(() => owner.printed(), SOON).toContain("\n");
    const [paths, pids] = [JSON.parse(owner.printed()), descendantsOf(owner.pid).map(({ pid }) => pid)];
    const pathsLeft = () => paths.filter((path: string) => fs.lstatSync(path, { throwIfNoEntry: false }));
    expect(pathsLeft()).toHaveLength(2);
    owner.kill("SIGKILL");
    await expect.poll(() => [...pids.filter((pid) => isAlive(pid)), ...pathsLeft()], SOON).toEqual([]);
  });

  test("gives way when a protected or hidden path was created, replaced or renamed", async () => {
    const { shell, home, project } = newWorld();
    const after = await primed(shell("workspace"));
    const replace = (path: string) => bash(project, `cp -r ${path} ${path}.new; mv ${path}.new ${path}`);
    // The keeper does not look into a read through a link that has this flag, so only a mount can refuse it.
    const list = (path: string) => `ln -s ${path} link; find link/ -mindepth 1; rm link`;
    const write = (path: string) => `echo x >>${path} && echo written`;
    const cases: [() => unknown, string][] = [
      [() => put(`${home}/.aws/credentials`, "secret"), list("~/.aws")],
      [() => bash(home, "mv .ssh .ssh.old; mkdir .ssh; touch .ssh/key"), list("~/.ssh")],
      [() => replace(`${home}/.netrc`), "cat ~/.netrc"],
      [() => put(`${project}/.vscode/tasks.json`, ""), write(".vscode/tasks.json")],
      [() => replace(".git/config"), write(".git/config")],
      [() => bash(project, "mv .git/hooks .git/old; mkdir .git/hooks"), write(".git/hooks/pre-commit")],
    ];
    for (const [change, script] of cases) {
      const result = await after(change, `{ ${script}; } 2>/dev/null`);
      expect.soft(result, script).toMatchObject({ waited: false, text: "", warnings: [] });
    }
    // A protected path that has gone needs no mount, and cannot be made again.
    const remade = await after(() => bash(project, "mv .vscode elsewhere"), "mkdir .vscode");
    expect([remade.warnings.length, fs.existsSync(`${project}/.vscode`)]).toEqual([1, false]);
    expect((await after(() => bash(project, "touch new; git add new; git commit -qm new"), "true")).waited).toBe(true);
  });

  test("gives way when its directory is now reached through a read-only mount", async () => {
    const { shell, project } = newWorld();
    const after = await primed(shell("workspace", { cwd: `${project}/src` }));
    const move = () => bash(project, "mv src .git/hooks/src; ln -s .git/hooks/src src");
    expect(await after(move, "touch new 2>/dev/null; ls")).toMatchObject({ waited: false, text: "file\n" });
  });

  test.for(["workspace", QUIET_WEAKER])("gives way when the project was replaced: %o", async (policy) => {
    const { shell, root } = newWorld();
    const after = await primed(shell(policy));
    const replace = () => bash(root, "mv project old; cp -r old project");
    const result = await after(replace, "touch new ../old/new 2>/dev/null; ls ../*/new");
    expect(result).toMatchObject({ waited: false, text: "../project/new\n" });
  });

  test("gives way when a file to which Landlock gave rights was replaced", async () => {
    const { shell, home } = newWorld();
    put(`${home}/notes`, "old\n");
    const after = await primed(shell(WEAKER));
    const result = await after(() => bash(home, "echo new >next; mv next notes"), "cat ~/notes");
    expect(result).toMatchObject({ waited: false, text: "new\n" });
  });

  test("gives way to other rules, another holder, and a call's own policy", async () => {
    const [{ shell, home, project, outside }, server] = [newWorld(), await countingServer()];
    const entering = vi.spyOn(Sandbox.prototype, "enter");
    const confined = shell("workspace");
    const after = await primed(confined);
    const sandbox = entering.mock.contexts[0] as Sandbox;
    const widen = (more: object) => () => sandbox.widen(checkedPolicy(more, project, home));

    const token = () => put(`${home}/.npmrc`, "//registry.example/:_authToken=secret\n");
    expect(await after(token, "cat ~/.npmrc 2>/dev/null")).toMatchObject({ waited: false, text: "" });
    const wider = await after(widen({ filesystem: { allowWrite: [outside] } }), "touch $OUT/new");
    expect(wider).toMatchObject({ waited: false, text: "", denials: [] });
    const allow = (host: string) => widen({ network: { allowedDomains: [host] } });
    // The first allowed host also changes a variable.
    await after(allow("localhost"), "true");
    const connected = await after(allow(server.host), `: </dev/tcp/${server.host.replace(":", "/")}`);
    expect(connected).toMatchObject({ waited: false, text: "", denials: [] });

    async function killHolder() {
      const [holder] = descendantsOf(process.pid).filter(({ command }) => command === "hawser-sandbox");
      signal(holder.pid, "SIGKILL");
      await expect.poll(() => sandbox.lastApplied, SOON).toBeUndefined();
    }
    expect(await after(killHolder, "true")).toMatchObject({ waited: false, text: "" });

    expect((await after(nothing, "true", { sandbox: "workspace" })).waited).toBe(true);
    const narrower = await after(nothing, "touch new 2>/dev/null", { sandbox: "read-only" });
    expect(narrower).toMatchObject({ waited: false, denials: denied("write", `${project}/new`) });
  });

  test("gets the proxy's refusals of its own call, also in the host", async () => {
    const [{ shell, project }, server] = [newWorld(), await countingServer()];
    const hosted = () => createHostedShell({ cwd: project, sandbox: "workspace" });
    const ask = `exec 3<>/dev/tcp/127.0.0.1/\${http_proxy##*:}; printf 'CONNECT ${server.host} HTTP/1.1\\r\\n\\r\\n' >&3; head -c12 <&3`;
    for (const create of [() => shell("workspace"), hosted]) {
      const confined = create();
      onTestFinished(() => confined.close());
      const other = confined.start("sleep 60");
      const after = await primed(confined);
      const denials = denied("connect", server.host);
      expect(await after(nothing, ask)).toMatchObject({ waited: true, text: "HTTP/1.1 403", denials });
      expect(await after(nothing, "true")).toMatchObject({ waited: true, denials: [] });
      expect((await other.stop()).denials).toEqual([]);
      await confined.close();
    }
  });

  test("gives way if its start was refused something", async () => {
    const { shell } = newWorld();
    // Without `SHELL`, bash looks up its user.
    const after = await primed(shell({ filesystem: { denyRead: ["/etc/passwd"] } }, { env: { SHELL: undefined } }));
    expect(await after(nothing, "true")).toMatchObject({ waited: false, denials: denied("read", "/etc/passwd") });
  });

  test.for(["workspace", QUIET_WEAKER])("is out of an earlier command's reach until its call: %o", async (policy) => {
    const confined = newWorld().shell(policy);
    const earlier = confined.start(
      'while read -r line; do (eval "$line") >/dev/null 2>&1; echo "<$((++n)):$?>"; done',
      {
        interactive: true,
      },
    );
    let count = 0;
    async function succeeds(script: string) {
      await earlier.write(`${script}\n`);
      const { text } = await earlier.waitFor({ text: new RegExp(`<${++count}:\\d+>`) });
      return text.includes(`<${count}:0>`);
    }
    await primed(confined);
    const { pid, parent } = await bashAtGate();
    const looks = [62, 61, 947, 1].map((fd) => `: <>/proc/${pid}/fd/${fd}`);
    looks.push(`: </proc/${pid}/mem`, `readlink /proc/${pid}/cwd`, `readlink /proc/${parent}/fd/0`);
    const controls = [`kill -CONT ${pid}`, `kill -CONT -- -${pid}`, `prlimit --pid ${pid} --core=0`];
    for (const script of [...looks, ...controls]) expect(await succeeds(script), script).toBe(false);

    const job = confined.start("echo $$; sleep 60");
    expect((await job.waitFor({ text: "\n" })).text).toBe(`${pid}\n`);
    for (const script of controls) expect(await succeeds(script), script).toBe(true);
    for (const script of looks) expect(await succeeds(script), script).toBe(false);
  });

  test("is not started where a command's own files or functions would run ahead of a call", async () => {
    const { shell, project } = newWorld();
    const variables = {
      LD_LIBRARY_PATH: project,
      GCONV_PATH: project,
      LANG: project,
      "BASH_FUNC_command%%": "() { :; }",
    };
    const shells = Object.entries(variables).map(([name, value]) => shell("workspace", { env: { [name]: value } }));
    shells.push(shell("workspace", { wrap: (argv) => argv }));
    for (const confined of shells) await primed(confined);
    await pause(60);
    expect(waitingUnder()).toEqual([]);

    vi.stubEnv("PATH", `${project}/bin:${process.env.PATH}`);
    const after = await primed(shell("workspace"));
    expect((await after(nothing, 'mkdir bin; cp "$BASH" bin')).waited).toBe(true);
    await pause(100);
    expect(waitingUnder()).toEqual([]);
  });
});
