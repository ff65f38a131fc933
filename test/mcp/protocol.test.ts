import { existsSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newMarker, scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";
import { connect, connectByHand, toolCall, untilFile } from "./client.js";

const cancel = (requestId) => ({ method: "notifications/cancelled", params: { requestId } });

test("the tools have schemas and annotations, and descriptions of under 5,000 characters in all", async () => {
  const { tools } = await connect();
  expect(tools.map((tool) => [tool.name, tool.inputSchema.required, tool.annotations.readOnlyHint])).toEqual([
    ["shell", ["command"], false],
    ["job_read", ["jobId"], true],
    ["job_write", ["jobId"], false],
    ["job_stop", ["jobId"], false],
    ["job_list", undefined, true],
    ["sql", ["sql"], false],
    ["sql_schema", undefined, true],
    ["sql_materialize", ["sql", "table"], false],
    ["sql_export", ["sql", "path"], false],
  ]);
  for (const tool of tools) expect([tool.outputSchema.type, tool.description.length > 0]).toEqual(["object", true]);
  let all = "";
  JSON.stringify(tools, (key, value) => {
    if (key === "description") all += value;
    return value;
  });
  expect(all.length).toBeLessThan(5000);
});

test("a client that negotiates the newest protocol is served too", async () => {
  const { client, shell } = await connect([], { versionNegotiation: { mode: "auto" } });
  expect([client.getProtocolEra(), (await shell("echo hi")).output]).toEqual(["modern", "hi\n"]);
});

test.for([{}, { pty: true }])("cancelling a command with %j stops its tree, and leaves no job", async (input) => {
  const { shell, call } = await connect();
  const marker = newMarker();
  const controller = new AbortController();
  const answer = shell(`setsid ${marker.sleep} & wait`, input, { signal: controller.signal });
  await marker.running();
  controller.abort();
  await expect(answer).rejects.toThrow();
  await expect.poll(marker.pids).toEqual([]);
  await expect.poll(async () => (await call("job_list")).jobs).toEqual([]);
});

test("cancelling a command also stops what was adopted from it", async () => {
  const { shell, call } = await connect();
  const marker = newMarker();
  const controller = new AbortController();
  const answer = shell(`${marker.sleep} & sleep 0.2`, { untilText: "never" }, { signal: controller.signal });
  await marker.running();
  const commands = async () => (await call("job_list")).jobs.map(({ command }) => command);
  await expect.poll(commands).toEqual([marker.sleep]);
  controller.abort();
  await expect(answer).rejects.toThrow();
  await expect.poll(marker.pids).toEqual([]);
});

test("a command that is cancelled in the same write as its request never starts", async () => {
  const { send, answer, received } = connectByHand();
  const [marker, folder] = [newMarker(), scratchFolder()];
  send(toolCall(1, "shell", { command: "true" }));
  await answer(1);
  send(toolCall(2, "shell", { command: `: > ${folder}/ran; ${marker.sleep}` }), cancel(2));
  send(toolCall(3, "shell", { command: "sleep 0.3" }));
  await answer(3);
  expect([existsSync(`${folder}/ran`), marker.pids()]).toEqual([false, []]);
  expect(received().map(({ id }) => id)).toEqual(["hello", 1, 3]);
});

test("input that is cancelled in the same write as its request is not sent", async () => {
  const { send, answer } = connectByHand();
  send(toolCall(1, "shell", { command: "head -1", interactive: true }));
  const { jobId } = (await answer(1)).structuredContent;
  send(toolCall(2, "job_write", { jobId, text: "cancelled\n" }), cancel(2));
  send(toolCall(3, "job_write", { jobId, text: "wanted\n", untilText: "ed" }));
  expect((await answer(3)).structuredContent.output).toBe("wanted\n");
});

test("cancelling a job_read leaves the job running, and its output unread", async () => {
  const { shell, call, cwd } = await connect();
  const marker = newMarker();
  const { jobId } = await shell(`${untilFile("go")}; echo news; ${marker.sleep}`, { waitMs: 0 });
  const controller = new AbortController();
  const answer = call("job_read", { jobId, untilExit: true }, { signal: controller.signal });
  writeFileSync(`${cwd}/go`, "");
  const pid = await marker.running();
  controller.abort();
  await expect(answer).rejects.toThrow();
  expect(await call("job_read", { jobId, waitMs: 300 })).toMatchObject({ output: "news\n", running: true });
  expect(marker.pids()).toEqual([pid]);
});

test("progress rises, and carries the last line of output", async () => {
  const { shell, cwd } = await connect();
  const seen = [];
  const onprogress = (progress) => seen.push(progress);
  const answer = shell(`echo one; echo compiling; ${untilFile("go")}`, {}, { onprogress });
  await expect.poll(() => seen.length > 1 && seen.at(-1).message).toBe("compiling");
  writeFileSync(`${cwd}/go`, "");
  expect((await answer).outcome.code).toBe(0);
  expect(seen.map(({ progress }) => progress)).toEqual(seen.map((_, index) => index + 1));
});

test("stdout carries only answers, whatever the command prints or the client sends", async () => {
  const { server, send, answer, received } = connectByHand();
  server.stdin.write('not JSON\n{"not": "a message"}\n');
  const command = "echo out; echo err >&2; echo dev >/dev/stdout; head -c 999 /dev/urandom; cat; sleep 1.2";
  send(toolCall(1, "shell", { command }), toolCall(2, "no_such_tool", {}));
  expect((await answer(1)).structuredContent.output).toMatch(/^out\nerr\ndev\n/);
  server.stdin.end();
  const { code, stdout } = await server.ended;
  expect([code, stdout.at(-1)]).toEqual([0, "\n"]);
  expect(received().map(({ jsonrpc, id }) => `${jsonrpc} ${id}`)).toEqual(["2.0 hello", "2.0 2", "2.0 1"]);
});

test.for([
  [["--wait", "2m"], "--wait can be at most 50s"],
  [["--timeout", "5"], "--timeout needs a duration"],
  [["--max-output", "1"], "--max-output must be at least"],
  [["--cwd", "/no/such/folder"], "/no/such/folder"],
  [["extra"], 'Unexpected argument "extra"'],
])("hawser mcp %j is refused on stderr", async ([flags, message]) => {
  expect(await startProcess([process.execPath, CLI, "mcp", ...flags]).ended).toMatchObject({
    code: 125,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});
