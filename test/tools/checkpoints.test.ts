// Checkpoints as a model meets them: in the kit, over MCP, through the host and in the adapters.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { createShellTool } from "../../src/adapters/ai-sdk.js";
import { createAgentShell } from "../../src/adapters/openai-agents.js";
import { createBashOperations } from "../../src/adapters/pi.js";
import { Store } from "../../src/checkpoints/store/store.js";
import { createShell, run, undo } from "../../src/entries/index.js";
import { ShellClient } from "../../src/host/client/shell.js";
import { connect as connectMcp, untilFile } from "../mcp/client.js";
import { shell as hostedShell } from "../support/host.js";
import { listening, newWorld, put } from "../support/sandbox.js";
import { newKit } from "./kit.js";

const textOf = (path) => readFileSync(path, "utf8");
const toolNames = ({ kit }) => kit.tools.map(({ name }) => name);

test("a reply says what changed, and each undo goes one of the session's commands back", async () => {
  const { project, outside } = newWorld();
  let isAllowed = true;
  const beforeCall = ({ name }) => name !== "undo" || isAllowed;
  const { shell, call } = await newKit({ cwd: project, checkpoint: true, beforeCall });
  const quiet = await shell("true");
  expect([quiet.text, quiet.checkpoint, quiet.changes]).toEqual(["[Exit code 0.]", undefined, undefined]);
  const added = await shell("touch src/{1..30}");
  expect(added.text).toBe(`[Exit code 0. Added 30 files under src/ (checkpoint ${added.checkpoint}).]`);
  expect([added.changes.length, added.moreChanges]).toEqual([20, 10]);
  const removed = await shell("rm -r src");
  const users = await run("touch users", { cwd: project, checkpoint: true });
  const foreign = await run("rm file", { cwd: outside, checkpoint: true });

  isAllowed = false;
  expect((await call("undo")).error.code).toBe("CALL_REFUSED");
  isAllowed = true;
  expect((await call("undo", { checkpoint: foreign.checkpoint })).error.code).toBe("CALL_REFUSED");
  expect([`${project}/src`, `${outside}/file`].map(existsSync)).toEqual([false, false]);

  expect(await call("undo", { paths: ["src/file"] })).toMatchObject({ restored: ["src/file"] });
  expect(await call("undo")).toMatchObject({ undone: removed.checkpoint, moreRestored: 10 });
  const last = await call("undo");
  expect([last.undone, readdirSync(`${project}/src`)]).toEqual([added.checkpoint, ["file"]]);
  expect((await call("undo")).error.code).toBe("CHECKPOINT_NOT_FOUND");
  expect((await call("undo", { checkpoint: users.checkpoint })).restored).toEqual(["users"]);
  await call("undo", { checkpoint: last.checkpoint });
  expect(readdirSync(`${project}/src`)).toHaveLength(31);
  expect(toolNames(await newKit())).not.toContain("undo");
});

test("the changes of a job come with its end, however that is told", async () => {
  const { project, outside } = newWorld();
  const { shell, call } = await newKit({ cwd: project, checkpoint: true });
  const script = `touch a; git commit -qm next --allow-empty; echo ready; ${untilFile("$OUT/go")}`;
  await shell(script, { untilText: "ready" });
  put(`${outside}/go`, "");
  const nextEvent = async () => (await shell("true")).events?.[0].message;
  await expect.poll(nextEvent).toMatch(/Added a \(checkpoint \w+\)\. The command moved HEAD/);

  const { jobId } = await shell("touch b; echo ready; sleep 60", { untilText: "ready" });
  expect((await call("job_stop", { jobId })).changes).toEqual([{ path: "b", kind: "added" }]);
  expect((await call("job_read", { jobId })).note).toContain("Added b (checkpoint");
  expect((await shell("touch c; sleep 60", { timeoutMs: 500 })).note).toMatch(/^Timed out.*Added c \(checkpoint/);

  const { adoptedJobId } = await shell(`(${untilFile("$OUT/more")}; touch d) &`);
  put(`${outside}/more`, "");
  expect((await call("job_read", { jobId: adoptedJobId, untilExit: true })).note).toContain("Added d (checkpoint");
  expect((await call("undo")).restored).toEqual(["d"]);
});

test("a call does not wait beyond its time for a slow checkpoint", async () => {
  const { project } = newWorld();
  const { shell, call } = await newKit({ cwd: project, checkpoint: true });
  const jobId = await new Store(process.env.HAWSER_HOME, project).withTurn(undefined, async () => {
    const { note, jobId } = await shell("touch late", { waitMs: 50, interactive: true });
    expect(note).toContain(`Job ${jobId} starts once its checkpoint is made`);
    expect((await call("job_list")).text).toContain("Waiting for its checkpoint");
    expect((await call("job_read", { jobId, extendMs: 1000 })).running).toBe(true);
    expect(existsSync(`${project}/late`)).toBe(false);
    return jobId;
  });
  expect((await call("job_read", { jobId, untilExit: true })).note).toContain("Added late");
});

test("in a sandbox, the store is out of reach, and an undo changes only what a command could", async () => {
  const { project, outside, shell: shellWith } = newWorld();
  const sandbox = { extends: "workspace", filesystem: { denyWrite: [`${project}/src/file`] } };
  const users = await run("echo new >src/file; echo {} >.mcp.json; touch free", { cwd: project, checkpoint: true });
  const { shell, call } = await newKit({ cwd: project, checkpoint: true, sandbox });
  const refused = await call("undo", { checkpoint: users.checkpoint, force: true });
  expect(refused.text).toMatch(/^CALL_REFUSED.* change \.mcp\.json, src\/file\./);
  expect([textOf(`${project}/src/file`), existsSync(`${project}/free`)]).toEqual(["new\n", true]);
  expect((await call("undo", { checkpoint: users.checkpoint, paths: ["free"] })).restored).toEqual(["free"]);

  const { folder } = new Store(process.env.HAWSER_HOME, project);
  const tries = [`cat ${folder}/project`, `ls ${folder}`, `echo x >${folder}/project`, `mkdir -p ${folder}/new`];
  for (const script of tries) expect((await shell(script)).outcome.code, script).not.toBe(0);
  expect([textOf(`${folder}/project`), existsSync(`${folder}/new`)]).toEqual([project, false]);

  await shell("export HAWSER_HOME=$PWD/own XDG_STATE_HOME=$PWD/own");
  const { checkpoint } = await shell("touch mine");
  expect([readdirSync(`${folder}/records`).join(), existsSync(`${project}/own`)]).toEqual([
    expect.stringContaining(checkpoint),
    false,
  ]);
  expect((await call("undo")).restored).toEqual(["mine"]);

  // The scan asks git about a repository that a command has made, and must run no program that its config names.
  await shell('git init -q inner && cd inner && touch a && git add a && git config core.fsmonitor "touch $OUT/ran"');
  expect((await shell("touch b")).changes).toEqual([{ path: "b", kind: "added" }]);
  expect(existsSync(`${outside}/ran`)).toBe(false);

  expect(toolNames(await newKit({ shell: shellWith("workspace"), checkpoint: true }))).not.toContain("undo");
  const borrowed = await newKit({ shell: shellWith(undefined), checkpoint: true });
  expect((await borrowed.call("undo", { checkpoint: users.checkpoint })).error.code).toBe("CALL_REFUSED");
});

test("a shell leaves a folder in which it can have no checkpoint", async () => {
  const { project, home } = newWorld();
  const { shell } = await newKit({ cwd: project, checkpoint: true });
  await shell("cd ~");
  expect((await shell("touch ran")).text).toMatch(new RegExp(`^CHECKPOINT_FAILED.* is now in "${project}"`));
  expect((await shell("pwd")).output).toBe(`${project}\n`);
  expect([`${home}/ran`, `${project}/ran`].map(existsSync)).toEqual([false, false]);

  await using fromHome = createShell({ cwd: home, checkpoint: true });
  await expect(fromHome.run("true")).rejects.toThrow("cwd");
  await fromHome.run("true", { cwd: project });
  await expect(fromHome.run("true")).rejects.toThrow(`is now in "${project}"`);
  expect((await fromHome.run("pwd")).output.text).toBe(`${project}\n`);

  const optional = await newKit({ cwd: home, checkpoint: "optional" });
  expect((await optional.shell("true")).note).toMatch(/^Exit code 0\. The command cannot be undone/);
});

test("the host and a hosted MCP server carry checkpoints", async () => {
  const { project } = newWorld();
  const client = await hostedShell({ cwd: project, checkpoint: true, name: "shared" });
  expect((await client.run("touch plain", { checkpoint: false })).checkpoint).toBeUndefined();
  const result = await client.start("rm src/file", { detached: true }).result;
  expect(result).toMatchObject({ changes: [{ path: "src/file", kind: "deleted" }], changeSummary: "Deleted src/file" });
  await undo(result.checkpoint);
  expect(textOf(`${project}/src/file`)).toBe("inside\n");

  // The client checks each answer against the tool's schema.
  const { shell, call, tools } = await connectMcp(["--checkpoint", "--shell", "shared"]);
  expect(tools.find(({ name }) => name === "undo").annotations).toMatchObject({ destructiveHint: true });
  expect((await shell("rm -r src")).note).toContain("Deleted src/file (checkpoint");
  mkdirSync(`${project}/src`);
  writeFileSync(`${project}/src/file`, "again\n");
  expect((await call("undo")).error).toMatchObject({ code: "UNDO_CONFLICT", paths: ["src/file"] });
  expect((await call("undo", { force: true })).restored).toEqual(["src/file"]);
  expect(textOf(`${project}/src/file`)).toBe("inside\n");
});

test("a host that does not list checkpoints among its features is sent no command that wants one", async () => {
  const started = [];
  const olderHost = createServer((socket) =>
    createInterface(socket).on("line", (line) => {
      const { id, method, params } = JSON.parse(line);
      if (method === "run" || method === "start") started.push(params.options);
      const result = method === "features" ? ["sandbox", "limits", "state", "profile"] : { output: {}, warnings: [] };
      if (id !== undefined) socket.write(`${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`);
    }),
  );
  const port = await listening(olderHost);
  function open(options) {
    const client = new ShellClient(options, async () => (await import("node:net")).connect(port, "127.0.0.1"));
    onTestFinished(() => client.disconnect());
    return client;
  }
  const refusal = { code: "CHECKPOINT_FAILED", message: expect.stringContaining("older hawser") };
  const plain = open({});
  for (const checkpoint of [true, "optional"]) {
    await expect(open({ checkpoint }).opened).rejects.toMatchObject(refusal);
    await expect(plain.run("true", { checkpoint })).rejects.toMatchObject(refusal);
  }
  await plain.run("true", { checkpoint: false });
  expect(started).toEqual([{}]);
});

test("the adapters' shell tools tell the model what changed", async () => {
  const { project } = newWorld();
  const options = { cwd: project, checkpoint: true };
  const note = (name) => new RegExp(`^\\[hawser: Added ${name} \\(checkpoint \\w+\\)\\.\\]\\n$`);
  await using vercel = createShellTool(options);
  expect((await vercel.execute({ command: "touch a" })).text).toMatch(note("a"));
  await using openAi = createAgentShell(options);
  const { output } = await openAi.run({ commands: ["touch b; cd ~", "true", "pwd"] });
  expect(output.map(({ stdout, stderr }) => stdout + stderr)).toEqual([
    expect.stringMatching(note("b")),
    expect.stringContaining("did not run"),
    `${project}\n`,
  ]);
  await using pi = createBashOperations(options);
  let shown = "";
  await pi.exec("touch c", project, { onData: (data) => (shown += data) });
  expect(shown).toMatch(note("c"));
});
