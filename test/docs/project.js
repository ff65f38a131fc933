// The project in which samples run: the files, programs and servers that the docs speak of.
import { chmodSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";
import { git, put, SAYS } from "../support/agents.js";
import { startClickZetta } from "../support/clickzetta.js";
import { shell } from "../support/host.js";
import { MARIADB, startMariadb } from "../support/mariadb.js";
import { scratchFolder } from "../support/outside.js";
import { CLI, quoted, startProcess } from "../support/owner.js";
import { POSTGRES, startPostgres } from "../support/postgres.js";
import { ROOT } from "../support/programs.js";
import { freePort } from "../support/servers.js";
import { samplesIn } from "./pages.js";

/** The only real programs on a sample's PATH, so that no sample can reach a real agent, Docker or a cluster. */
const REAL = "bash cat env git head jq mkdir nohup psql python3 rm setsid sh sleep stty tee timeout touch true".split(
  " ",
);

const agent = (says) => `cat >/dev/null; echo fixed >>notes.md; ${says.begin()}; ${says.answer()}`;
const STAND_INS = {
  claude: `[ "$1" != mcp ] || exit 0
    [[ "$*" != *--input-format* ]] || exec node ${quoted([`${ROOT}examples/claude-stand-in.js`])}
    ${agent(SAYS.claude)}`,
  codex: `[ "$1" != mcp ] || exit 0; ${agent(SAYS.codex)}`,
  npm: `case "$*" in
    "run dev") exec node -e 'require("net").createServer().listen(process.env.PORT, "127.0.0.1", () => console.log("ready"))' ;;
    "run build") mkdir -p dist; echo built >dist/app.js ;;
    esac`,
  npx: 'exec "$@"',
  ...Object.fromEntries(["docker", "kubectl", "make", "pg_ctl", "vim"].map((name) => [name, ":"])),
};

const ORDERS = "create table orders (id int, total int); insert into orders values (7, 120)";
const FILES = {
  ".gitignore": "node_modules\ndist\n",
  "package.json": '{ "type": "module" }',
  "notes.md": "",
  "app/venv/bin/activate": "",
  "sales.csv": "region,item,year,total\nnorth,rope,2024,5\n",
  "cities.csv": "id,city\n7,Oslo\n",
  "report.sql": "select count(*) from orders;",
  "migrate.sql": "create table if not exists refunds (id int);",
  "checks.yaml": samplesIn("yaml").find(({ place }) => place.startsWith("docs/reference/pipelines.md")).code,
  "ci.yaml": samplesIn("yaml").find(({ code }) => code.startsWith("# ci.yaml")).code,
  "model.js": `import { MockLanguageModelV3 } from "ai/test";
    const usage = { inputTokens: {}, outputTokens: {} };
    const call = { type: "tool-call", toolCallId: "1", toolName: "shell", input: '{"command":"npm test"}' };
    const turn = (part, unified) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });
    export const model = new MockLanguageModelV3({
      doGenerate: [turn(call, "tool-calls"), turn({ type: "text", text: "done" }, "stop")],
    });`,
  "model.d.ts": 'export const model: import("ai").LanguageModel;',
};

const URLS = /\b(postgres|mysql|clickzetta):\/\/[^\s'"]+/g;
const servers = new Map();
const SERVERS = {
  postgres: async () => filled(await startPostgres(), `${ORDERS}; alter table orders owner to app`),
  mysql: async () => filled(await startMariadb(), ORDERS),
};

/** A folder in which `hawser`, the project's dependencies and the frameworks all resolve. */
export function newFolder() {
  const root = scratchFolder();
  const folder = `${root}/work/app`;
  put(folder, FILES);
  mkdirSync(`${folder}/node_modules`);
  symlinkSync(ROOT, `${folder}/node_modules/hawser`);
  symlinkSync(`${ROOT}test/frameworks/node_modules`, `${root}/work/node_modules`);
  symlinkSync(`${ROOT}node_modules`, `${root}/node_modules`);
  return folder;
}

/** The kinds of server that a sample names, by URL or by the name of a connection. */
function serversFor(code) {
  const named = [/--(db|guard) shop\b/.test(code) && "postgres", /--db lake\b/.test(code) && "clickzetta"];
  return new Set([...[...code.matchAll(URLS)].map(([, scheme]) => scheme), ...named.filter(Boolean)]);
}

export const lacksServer = (code) =>
  [...serversFor(code)].some((kind) => ({ postgres: !POSTGRES, mysql: !MARIADB })[kind]);

/** Runs a sample, with its servers and ports replaced by the test's own. `build` turns that text into the file `name`. */
export async function runSample(program, name, code, build) {
  const [folder, home, port] = [newFolder(), scratchFolder(), String(await freePort())];
  const found = {};
  for (const kind of serversFor(code)) found[kind] = await server(kind);
  const local = code
    .replace(URLS, (_, scheme) => found[scheme].url)
    .replaceAll("psql -h db", `psql -h 127.0.0.1 -p ${found.postgres?.port}`)
    .replace(/(?<=port: |127\.0\.0\.1 )\d+/g, port);
  if (/\w:\/\/(?!(\S+@)?127\.0\.0\.1)/.test(local))
    throw new Error("The sample names a server that is not the test's.");

  const connections = { shop: found.postgres?.url, lake: found.clickzetta?.url };
  put(home, {
    ".config/hawser/config.yaml": JSON.stringify({ connections }),
    ".gitconfig": "[user]\nname = test\nemail = test@example.invalid\n",
  });
  const env = {
    PATH: newPath(home),
    HOME: home,
    PORT: port,
    PGPASSWORD: found.postgres?.password,
    HAWSER_HOME: process.env.HAWSER_HOME,
    HAWSER_CONTAINMENT: process.env.HAWSER_CONTAINMENT,
  };
  // Most samples need neither of these, and making them would take longer than running the sample.
  if (/\w\.db\b/.test(code)) createDatabases(folder);
  if (/\b(git|repo|pipeline|hawser agent|runFleet)\b/.test(code)) createRepository(folder);
  put(folder, { [name]: await build(local) });
  try {
    const child = startProcess([`${env.PATH}/${program}`, name], {
      cwd: folder,
      env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    return await child.ended;
  } finally {
    // Connecting to the sample's host makes the test kill that host, and its detached jobs, when the test ends.
    const sockets = `${env.HAWSER_HOME}/run`;
    if (existsSync(sockets) && readdirSync(sockets).some((file) => file.startsWith("host-"))) await shell();
  }
}

export async function stopServers() {
  for (const started of servers.values()) await (await started).stop();
}

function server(kind) {
  if (kind === "clickzetta") return startClickZetta();
  if (!servers.has(kind)) servers.set(kind, SERVERS[kind]());
  return servers.get(kind);
}

async function filled(started, statements) {
  for (const statement of statements.split(";")) await started.sql(statement);
  return started;
}

function createDatabases(folder) {
  const database = new DatabaseSync(`${folder}/app.db`);
  database.exec(`pragma synchronous = off; ${ORDERS}; create table users (id); create table people as select 7 as id`);
  database.close();
  for (const name of ["shop.db", "crm.db"]) symlinkSync("app.db", `${folder}/${name}`);
}

function createRepository(folder) {
  git(folder, "init", "--quiet", "--initial-branch=main");
  git(folder, "add", "--all");
  git(folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--quiet", "--message=first");
}

function newPath(home) {
  const bin = `${home}/bin`;
  for (const [name, script] of Object.entries(STAND_INS)) {
    put(bin, { [name]: `#!/bin/bash\n${script}\n` });
    chmodSync(`${bin}/${name}`, 0o755);
  }
  symlinkSync(CLI, `${bin}/hawser`);
  symlinkSync(process.execPath, `${bin}/node`);
  // The system's folders come first, because a version manager's shim would not work with this PATH.
  const folders = ["/usr/bin", "/bin", ...process.env.PATH.split(":")];
  for (const name of REAL) {
    const path = folders.map((folder) => `${folder}/${name}`).find(existsSync);
    if (path) symlinkSync(path, `${bin}/${name}`);
  }
  return bin;
}
