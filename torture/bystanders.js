// Processes, a query and files that are not the owner's, placed where a careless clean-up would reach them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import pg from "pg";
import { commandOf, isBelow, processes } from "./proc.js";
import { REST } from "./scripts.js";

/** Another user of hawser and of the same state folder, with a job and a spill file. */
const NEIGHBOUR = `
  const { run, start } = await import(process.argv[1]);
  const { output } = await run("seq 100000");
  await start("echo up; exec ${REST}").waitFor({ text: "up" });
  console.log(output.path);
  process.stdin.on("end", () => process.exit()).resume();`;

export async function placeBystanders(lane, stage, plan) {
  const inRepo = existsSync(stage.repo) ? ["tracked", "untracked", "staged", ".git/HEAD", ".git/refs/heads/main"] : [];
  const files = [...stage.notes, ...inRepo.map((name) => `${stage.repo}/${name}`)];

  // In the owner's session and group, and with the name, environment and folder of its trees' members.
  const [program, ...args] = REST.split(" ");
  const roots = [spawn(program, args, { ...stage.user, cwd: stage.root, env: stage.env, stdio: "ignore" })];
  if (plan.neighbour) {
    const source = ["--input-type=module", "-e", NEIGHBOUR, `${lane.build}/dist/lib/index.js`];
    roots.push(
      spawn(process.execPath, source, {
        ...stage.user,
        cwd: stage.root,
        env: stage.env,
        stdio: ["pipe", "pipe", "inherit"],
      }),
    );
    files.push(`${await once(roots[1].stdout, "data")}`.trim());
  }
  lane.query ??= await startQuery(lane.postgres);
  const table = processes();
  const pids = roots.map(({ pid }) => pid);
  return {
    pids,
    members: [...table.keys()].filter((pid) => isBelow(table, pid, pids)).map((pid) => [pid, commandOf(pid)]),
    files: new Map(files.map((path) => [path, readFileSync(path)])),
    owners: plan.neighbour ? readdirSync(`${stage.home}/owners`) : [],
  };
}

/** By the same user as the owner's queries. It serves every round until somebody ends it. */
async function startQuery({ url, running }) {
  const client = new pg.Client(url).on("error", () => undefined);
  await client.connect();
  client.query("select pg_sleep(1e6) as bystander").catch(() => client.end());
  while (!(await running("as bystander")).includes(client.processID));
  return client.processID;
}
