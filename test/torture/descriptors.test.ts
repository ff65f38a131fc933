// What the fault campaign found, at every count of free descriptors in place of a random one.
import { mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { descendantsOf, newMarker, scratchFolder, signal } from "../support/outside.js";
import { inOwner, js, ownerArgv, startOwner } from "../support/owner.js";
import { ROOT } from "../support/programs.js";
import { freePort } from "../support/servers.js";

const importing = (entry) => `const hawser = await import(${js(`${ROOT}dist/lib/${entry}.js`)});`;
const limitedTo = (count) => ({ wrapper: ["bash", "-c", `ulimit -n ${count}; exec "$@"`, "-"] });

/** How `call` ends with each number of free descriptors, and how it ends after that with plenty. */
async function starved(prelude, call, spares) {
  const ends = [];
  for (const spare of spares) {
    const body = `import { openSync, closeSync } from "node:fs"; ${prelude}
      const end = () => (async () => { ${call} })().then(() => "ok", (e) => [e.name, e.code, e.errno].join(" "));
      const held = []; try { for (;;) held.push(openSync("/dev/null")); } catch {}
      held.splice(0, ${spare}).forEach((fd) => closeSync(fd));
      const during = await end();
      held.forEach((fd) => closeSync(fd));
      print([during, await end()]);`;
    ends.push(await inOwner(body, limitedTo(128)));
  }
  const distinct = (at) => [...new Set(ends.map((end) => end[at]))].sort();
  return { during: distinct(0), after: distinct(1) };
}

test("a limit that leaves no room for the script's descriptor is EMFILE", async () => {
  const body = 'print(await run("true").catch(({ code, errno }) => [code, errno]))';
  expect(await inOwner(body, limitedTo(50))).toEqual(["SPAWN_FAILED", "EMFILE"]);
});

test("a first command that cannot even open the keeper is EMFILE", async () => {
  expect(await starved("", 'await run("true")', [0])).toEqual({
    during: ["HawserError SPAWN_FAILED EMFILE"],
    after: ["ok"],
  });
});

test.each([
  ["SPAWN_FAILED", 'await hawser.createShell({ state: "full" }).run("true")'],
  ["CHECKPOINT_FAILED", 'await run("true", { cwd, checkpoint: true })'],
])("code that cannot be loaded for lack of descriptors is %s, and is loaded later", async (code, call) => {
  const prelude = `${importing("index")} const cwd = ${js(scratchFolder())}; await run("true");`;
  expect(await starved(prelude, call, [0])).toEqual({ during: [`HawserError ${code} EMFILE`], after: ["ok"] });
});

test.runIf(process.platform === "linux")("a sandbox's folder that cannot be removed is a warning", async () => {
  const body = `import { execFileSync } from "node:child_process";
    ${importing("index")} process.stdout.write("");
    const warnings = []; hawser.configure({ onWarning: ({ code }) => warnings.push(code) });
    const onOutput = () => void execFileSync("prlimit", ["--pid=" + process.pid, "--nofile=3:"]);
    const { ok } = await run("echo done", { cwd: ${js(scratchFolder())}, sandbox: "workspace", onOutput });
    print([ok, warnings]);`;
  expect(await inOwner(body)).toEqual([true, ["CLEANUP_FAILED"]]);
});

test("a SQL helper that cannot be listened for or accepted is EMFILE, and no crash", async () => {
  const call = 'await (await hawser.open("sqlite::memory:")).close()';
  expect(await starved(`${importing("sql")} await run("true");`, call, [0, 1, 2, 3, 8])).toEqual({
    during: ["HawserError SPAWN_FAILED EMFILE", "ok"],
    after: ["ok"],
  });
});

test.each(["postgres", "mysql"])("a %s client that cannot be loaded is EMFILE, and is loaded later", async (scheme) => {
  const call = `await hawser.open("${scheme}://app:secret@127.0.0.1:${await freePort()}/shop")`;
  expect(await starved(importing("sql"), call, [0])).toEqual({
    during: ["HawserError CONNECTION_FAILED EMFILE"],
    after: ["HawserError CONNECTION_FAILED ECONNREFUSED"],
  });
});

test("a ledger that cannot be loaded or opened is EMFILE, and is opened later", async () => {
  makeLedger();
  expect(await starved(importing("agents"), "await hawser.listAttempts()", [0, 1, 2, 8])).toEqual({
    during: ["HawserError LEDGER_FAILED EMFILE", "ok"],
    after: ["ok"],
  });
});

test("so is a new ledger that opens, and has no descriptor left for its first read", async () => {
  makeLedger();
  mkdirSync(`${process.env.HAWSER_HOME}/broken/ledger/ledger.db`, { recursive: true });
  // A call that fails has loaded SQLite, and holds no file.
  const loaded = `${importing("agents")} const home = process.env.HAWSER_HOME; process.env.HAWSER_HOME += "/broken";
    await hawser.listAttempts().catch(() => {}); process.env.HAWSER_HOME = home;`;
  expect(await starved(loaded, "await hawser.listAttempts()", [2])).toEqual({
    during: ["HawserError LEDGER_FAILED EMFILE"],
    after: ["ok"],
  });
});

test("an owner with no descriptor stops a tree whose keeper and launcher were killed", async () => {
  const marker = newMarker();
  const owner = startOwner(
    `import fs from "node:fs"; import { Socket } from "node:net";
     const job = start("echo; ${marker.sleep}"); await job.waitFor({ text: "\\n" }); print("up");
     const takeAll = () => { try { for (;;) fs.openSync("/dev/null"); } catch {} };
     // Each that a guardian's end frees is taken at once.
     const { _destroy } = Socket.prototype;
     Socket.prototype._destroy = function (...args) { _destroy.apply(this, args); takeAll(); };
     takeAll(); print("full"); print((await job.result).outcome);`,
    limitedTo(128),
  );
  await expect.poll(owner.printed).toContain("full");
  await marker.running();
  const guardians = descendantsOf(owner.pid).filter(({ command }) => command.startsWith("hawser-"));
  for (const { pid } of guardians) signal(pid, "SIGSTOP");
  for (const { pid } of guardians.toReversed()) signal(pid, "SIGKILL");
  await expect.poll(owner.printed).toContain("lost");
  expect(marker.pids()).toEqual([]);
});

test("a planner that cannot be loaded is EMFILE, and is loaded later", async () => {
  expect(await starved(importing("pipelines"), "await hawser.runPipeline({})", [0, 5, 95, 96])).toEqual({
    during: ["HawserError ENGINE_UNAVAILABLE EMFILE", "HawserError INVALID_OPTION "],
    after: ["HawserError INVALID_OPTION "],
  });
});

test("descriptors that run out as the ledger's addon is loaded fail one call, and not the owner", async () => {
  makeLedger();
  const body = `${importing("agents")}
    const { dlopen } = process;
    process.dlopen = () => {
      process.dlopen = dlopen;
      throw Object.assign(new Error("too many open files"), { code: "EMFILE" });
    };
    const end = () => hawser.listAttempts().then(() => "ok", (e) => [e.code, e.errno].join(" "));
    print([await end(), await end()]);`;
  expect(await inOwner(body)).toEqual(["LEDGER_FAILED EMFILE", "ok"]);
});

test.each(["postgres", "mysql"])(
  "descriptors that run out as the %s client is loaded fail one call",
  async (scheme) => {
    const hook = `let failed; export function load(url, context, next) {
    if (failed || !url.includes("/package-")) return next(url, context);
    failed = true;
    throw Object.assign(new Error("too many open files"), { code: "EMFILE" });
  }`;
    const body = `import { register } from "node:module"; ${importing("sql")}
    register(${js(`data:text/javascript,${encodeURIComponent(hook)}`)});
    const end = () => hawser.open("${scheme}://app@127.0.0.1:${await freePort()}/shop").catch((e) => [e.code, e.errno].join(" "));
    print([await end(), await end()]);`;
    expect(await inOwner(body)).toEqual(["CONNECTION_FAILED EMFILE", "CONNECTION_FAILED ECONNREFUSED"]);
  },
);

test("an owner that cannot read its own identity for a record is LEDGER_FAILED", async () => {
  vi.resetModules();
  const { platform } = await import("../../src/platform/platform.js");
  const { lockedOwnerId } = await import("../../src/ledger/owners.js");
  vi.spyOn(platform, "ownIdentity").mockImplementationOnce(() => {
    throw Object.assign(new Error("too many open files"), { code: "EMFILE" });
  });
  await expect(lockedOwnerId(process.env.HAWSER_HOME)).rejects.toMatchObject({
    code: "LEDGER_FAILED",
    errno: "EMFILE",
  });
});

const CONNECT = `${importing("host")} print(await hawser.connect().catch(({ code }) => code));`;
/** The launcher starts a service for a program that runs inside a command. */
const STARTERS = {
  owner: CONNECT,
  launcher: `process.stdout.write((await run(${js(ownerArgv(CONNECT))})).output.text);`,
};

test.runIf(process.platform === "linux").for(["owner", "launcher"] as const)(
  "a service does not inherit the low limit of the %s that starts it",
  async (starter) => {
    // Node raises the limit by itself, so a script stands in for a runtime that does not.
    const folder = scratchFolder();
    writeFileSync(`${folder}/node`, `#!/bin/sh\necho "$(ulimit -Sn)" >${folder}/limit`, { mode: 0o755 });
    const body = `import { execFileSync } from "node:child_process";
      process.env.HAWSER_RUNTIME = ${js(`${folder}/node`)};
      execFileSync("prlimit", ["--pid=" + process.pid, "--nofile=100:"]);
      ${STARTERS[starter]}`;
    expect(await inOwner(body, limitedTo(500))).toBe("HOST_UNAVAILABLE");
    expect(readFileSync(`${folder}/limit`, "utf8")).toBe("500\n");
  },
);

test("a lack of descriptors does not send the cache on to the temp folder", async () => {
  const temp = scratchFolder();
  vi.stubEnv("XDG_CACHE_HOME", scratchFolder());
  vi.stubEnv("TMPDIR", temp);
  onTestFinished(() => vi.unstubAllEnvs());
  const { store } = await import("../../src/programs/cache.js");
  const failing = () => {
    throw Object.assign(new Error("too many open files"), { code: "EMFILE" });
  };
  await expect(store("code-0123456789abcdef", "file", failing)).rejects.toMatchObject({ code: "EMFILE" });
  expect(readdirSync(temp)).toEqual([]);
});

test("a database's path that cannot be resolved is an error of hawser's, with its cause", async () => {
  const { open } = await import("../../src/entries/sql.js");
  const url = `sqlite:${scratchFolder()}/new.db`;
  const resolving = vi.spyOn(realpathSync, "native").mockImplementation(() => {
    throw Object.assign(new Error("too many open files"), { code: "EMFILE" });
  });
  onTestFinished(() => resolving.mockRestore());
  await expect(open(url, { write: true })).rejects.toMatchObject({ code: "DATABASE_NOT_FOUND", errno: "EMFILE" });
});

function makeLedger() {
  mkdirSync(`${process.env.HAWSER_HOME}/ledger`);
  writeFileSync(`${process.env.HAWSER_HOME}/ledger/ledger.db`, "");
}
