// What a runtime must run besides the library: the CLI, the MCP server, a lease and the local SQL engines.
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { test } from "vitest";
import { descendantsOf, isAlive, processes, signal } from "../support/outside.ts";
import { js } from "../support/owner.ts";
import { supervisorPid } from "../support/supervisor.ts";
import { launch, valuesOf } from "./visit.js";

export function testRuntime(place, inside) {
  /** A new folder with a state folder in it, whose supervisor is stopped when the test ends. */
  function project({ onTestFinished }) {
    const cwd = mkdtempSync(`${inside.folder}/p-`);
    const env = { HAWSER_HOME: `${cwd}/state` };
    onTestFinished(() => {
      const supervisor = supervisorPid(env.HAWSER_HOME);
      if (supervisor) signal(supervisor, "SIGKILL");
    });
    return { cwd, env };
  }

  test.concurrent("the CLI runs a command", async (context) => {
    const body =
      'const name = ["bun", "deno", "node"].find((key) => process.versions[key]); print([name, process.versions[name]])';
    context.expect((await valuesOf(inside.owner(body), context))[0].join(" ")).toMatch(place.runtime);
    const plain = await launch(inside.cli(["run", "echo hello; exit 3"]), context).ended;
    context.expect(plain).toEqual({ code: 3, printed: "hello\n" });
    const { code, printed } = await launch(inside.cli(["run", "--json", "--timeout", "100ms", "sleep 30"]), context)
      .ended;
    context
      .expect([code, JSON.parse(printed)])
      .toMatchObject([124, { containment: "keeper", outcome: { kind: "timeout" } }]);
  });

  test.concurrent("the portable back end serves too", async (context) => {
    const body = `const shell = createShell(); await shell.run("cd /");
      print(await shell.run("pwd; cat >&2; sleep 60", { stdin: "in", timeoutMs: 3000 })); await shell.close()`;
    context
      .expect(await valuesOf(inside.owner(body, { HAWSER_CONTAINMENT: "portable" }), context))
      .toMatchObject([{ containment: "portable", outcome: { kind: "timeout" }, output: { text: "/\nin" } }]);
  });

  test.concurrent("the portable back end stops a killed owner's command, and its watchdog exits", async (context) => {
    const sleep = `sleep 60.${process.hrtime.bigint()}`;
    const { child } = launch(inside.owner(`await run(${js(sleep)})`, { HAWSER_CONTAINMENT: "portable" }), context);
    await context.expect.poll(() => processes().some(({ command }) => command === sleep)).toBe(true);
    const started = descendantsOf(child.pid);
    context.expect(started.some(({ command }) => command.startsWith("hawser-watchdog"))).toBe(true);
    child.kill("SIGKILL");
    await context.expect.poll(() => started.filter(({ pid }) => isAlive(pid))).toEqual([]);
  });

  test.concurrent("the MCP server keeps a shell's state, and stops its jobs when the client leaves", async (context) => {
    const { cwd, env } = project(context);
    const [command, ...args] = inside.cli(["mcp", "--cwd", cwd], env);
    const client = new Client({ name: "test", version: "0" });
    await client.connect(new StdioClientTransport({ command, args }));
    context.onTestFinished(() => client.close());
    const shell = async (script) =>
      (await client.callTool({ name: "shell", arguments: { command: script } })).content[0].text;
    const sleep = `sleep 60.${process.hrtime.bigint()}`;
    const sleeps = () => processes().filter((entry) => entry.command === sleep);
    await shell(`export A=1; env -i setsid ${sleep} >/dev/null 2>&1 &`);
    context.expect(await shell("echo $PWD $A")).toContain(`${cwd} 1`);
    await context.expect.poll(sleeps).toHaveLength(1);
    await client.close();
    await context.expect.poll(sleeps).toEqual([]);
  });

  test.concurrent("a killed owner's lease is cancelled", async (context) => {
    const { cwd, env } = project(context);
    const options = { cwd, lease: { cancel: "mv job cancelled", confirm: "! test -e job" } };
    const { child } = launch(inside.owner(`await run("echo work >job; >up; sleep 60", ${js(options)})`, env), context);
    await context.expect.poll(() => existsSync(`${cwd}/up`)).toBe(true);
    context.expect(existsSync(`${cwd}/cancelled`)).toBe(false);
    child.kill("SIGKILL");
    await context.expect.poll(() => readFileSync(`${cwd}/cancelled`, "utf8")).toBe("work\n");
  });

  test.concurrent("SQLite and DuckDB answer", async (context) => {
    const { cwd, env } = project(context);
    writeFileSync(`${cwd}/items.csv`, "name\nrope\nanchor\n");
    const body = `const { open } = await load("hawser/sql"); process.chdir(${js(cwd)});
      for (const [url, sql] of [["sqlite::memory:", "select 6 * 7"], ["duckdb::memory:", "select min(name) from 'items.csv'"]]) {
        const db = await open(url);
        print((await db.query(sql)).rows);
        await db.close();
      }`;
    context.expect(await valuesOf(inside.owner(body, env), context)).toEqual([[[42]], [["anchor"]]]);
  });
}
