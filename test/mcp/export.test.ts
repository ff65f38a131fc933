import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { sandboxedFiles } from "../support/sandboxed-files.js";
import { connect } from "./client.js";

test("sql_export writes only inside the allowed folders, and a long export is a job", async () => {
  const { project, outside } = sandboxedFiles();
  const { call } = await connect(["--cwd", project]);
  const save = (path, more = {}) => call("sql_export", { sql: "select ?::int as a", params: [-1], path, ...more });
  expect(await save("a.csv")).toMatchObject({ path: `${project}/a.csv`, rows: 1, bytes: 5, warnings: [] });
  expect(readFileSync(`${project}/a.csv`, "utf8")).toBe("a\n-1\n");
  expect((await save("a.csv")).error.code).toBe("FILE_EXISTS");

  for (const folder of [".git", ".vscode"]) mkdirSync(`${project}/${folder}`, { recursive: true });
  symlinkSync(outside, `${project}/out`);
  symlinkSync(".git", `${project}/inner`);
  symlinkSync(`${outside}/new.csv`, `${project}/dangling.csv`);
  const [before, beforeOutside] = [readdirSync(project), readdirSync(outside)];
  const paths = [
    `${outside}/a.csv`,
    "../a.csv",
    "out/a.csv",
    ".git/a.csv",
    "inner/a.csv",
    ".vscode/tasks.json",
    ".mcp.json",
  ];
  for (const path of paths)
    expect([path, (await save(path, { overwrite: true })).error?.code]).toEqual([path, "CALL_REFUSED"]);
  expect((await save("dangling.csv", { overwrite: true })).note).toContain("not a regular file");

  const sql = "select i from range(1000000000000000) t(i) where hash(i) = ?";
  const { jobId, running } = await save("long.csv", { sql, params: [1], waitMs: 200 });
  expect(running).toBe(true);
  await call("job_stop", { jobId });
  expect([readdirSync(project), readdirSync(outside)]).toEqual([before, beforeOutside]);
});

test("sql_export keeps to the shell's sandbox", async () => {
  const { project, secret } = sandboxedFiles();
  mkdirSync(`${project}/kept`);
  const { call } = await connect(["--cwd", project, "--sandbox", "workspace", "--deny-write", `${project}/kept`]);
  expect(await call("sql_export", { sql: "select 1 a", path: "a.parquet" })).toMatchObject({ rows: 1 });
  expect((await call("sql_export", { sql: "select 1 a", path: "kept/a.csv" })).note).toContain("The sandbox does not");
  expect(await call("sql_export", { sql: `from '${secret}'`, path: "b.csv" })).toMatchObject({
    denials: [{ kind: "read" }],
  });
});
