import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { tool } from "../../scripts/toolbox.js";
import { viewJobs } from "../../src/process/survey/jobs.js";
import { frames, HANDSHAKE, toolCall } from "../mcp/client.js";
import { scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

test.runIf(process.platform === "linux")(
  "on Bun, the MCP server's URLs leave the process list, and its SQL helper is listed as one",
  async () => {
    const flags = ["--db", "shop=postgres://app:hunter2@127.0.0.1/shop", "--db", "notes=sqlite::memory:"];
    const server = startProcess([tool("bun"), CLI, "mcp", "--cwd", scratchFolder(), ...flags]);
    server.stdin.write(frames([...HANDSHAKE, toolCall(1, "sql", { db: "notes", sql: "select 6 * 7" })]));
    await expect.poll(server.printed, { timeout: 20_000 }).toContain("[42]");
    expect(readFileSync(`/proc/${server.pid}/cmdline`, "utf8")).toMatch(/\0mcp\0+$/);
    const jobs = await viewJobs(process.env.HAWSER_HOME);
    expect(jobs.filter(({ owner }) => owner.pid === server.pid).map(({ kind }) => kind)).toEqual(["sql-helper"]);
  },
);
