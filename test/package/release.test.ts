// Makes one real release, and installs it as users would. The first run needs zig, or micromamba to install it.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findZig } from "../../scripts/release/zig.js";
import { tool } from "../../scripts/toolbox.js";
import { scratchFolder } from "../support/outside.js";
import { ROOT } from "../support/programs.js";
import {
  call,
  copyOfSources,
  evaluate,
  expectLibraryToWork,
  expectSampleToWork,
  install,
  installedBytes,
  NPM_INSTALL,
} from "./installing.js";

const SLOW = { timeout: 480_000 };
const MANIFEST = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
const FILES = [`hawser-${MANIFEST.version}.tgz`, `hawser-core-${MANIFEST.version}.tgz`];
const out = mkdtempSync(join(tmpdir(), "hawser-test-"));
const [FULL, CORE] = FILES.map((name) => join(out, name));

const distChanged = () => statSync(`${ROOT}dist/lib/index.js`).ctimeMs;
const distBefore = distChanged();

beforeAll(() => call(ROOT, ["npm", "run", "release", "--", "--out", out]), 900_000);
afterAll(() => rmSync(out, { recursive: true }));

test("a release is two files, and leaves the checkout's build alone", () => {
  expect([readdirSync(out).sort(), distChanged()]).toEqual([FILES, distBefore]);
});

test("a later release, from another folder and with another umask, has the same bytes", SLOW, async () => {
  const copy = await copyOfSources();
  symlinkSync(`${ROOT}node_modules`, `${copy}/node_modules`);
  await call(copy, ["sh", "-c", "chmod -R go= . && umask 077 && npm run release -- --out 'second release'"]);
  for (const name of FILES) await call(copy, ["cmp", join(out, name), `second release/${name}`]);
  expect(existsSync(`${copy}/dist`)).toBe(false);
});

test("without zig, the release says how to get it", async () => {
  const copy = await copyOfSources();
  const bare = { PATH: scratchFolder(), ZIG: "" };
  const finding = [
    process.execPath,
    "--input-type=module",
    "-e",
    '(await import("./scripts/release/zig.js")).findZig()',
  ];
  await expect(call(copy, finding, bare)).rejects.toThrow(/needs zig 0\.15\.2.*ziglang\.org.*micromamba/);
  await expect(call(copy, finding, { ...bare, ZIG: "/bin/echo" })).rejects.toThrow("which is not zig 0.15.2");
  await call(copy, finding, { ...bare, ZIG: findZig() });
});

test("the native files need no particular C library, and each is for the processor that its folder names", async () => {
  const folder = scratchFolder();
  await call(folder, ["tar", "-xzf", FULL, "package/dist/native"]);
  for (const [arch, machine] of Object.entries({ x64: "X86-64", arm64: "AArch64" })) {
    for (const file of ["hawser-keeper", "hawser-sqlite.so"]) {
      const headers = await call(`${folder}/package/dist/native/linux-${arch}`, ["readelf", "-hld", file]);
      expect(headers).toContain(machine);
      expect(headers).not.toMatch(/NEEDED|INTERP/);
    }
    const magic = readFileSync(`${folder}/package/dist/native/darwin-${arch}/hawser-sqlite.so`).readUint32LE();
    expect(magic).toBe(0xfeedfacf);
  }
});

test("hawser has each of SQLite's addons, and the licences of what it bundles", async () => {
  const listed = (await call(out, ["tar", "-tzf", FULL])).split("\n");
  const original = readdirSync(`${ROOT}node_modules/@photostructure/sqlite`, { recursive: true });
  const wanted = original.filter((name) => /\.node$|^LICENSE$/.test(name));
  expect(wanted.length).toBeGreaterThan(6);
  expect(listed).toEqual(expect.arrayContaining(wanted.map((name) => `package/dist/vendor/sqlite/${name}`)));
  const licences = await call(out, ["tar", "-xzOf", FULL, "package/dist/THIRD-PARTY-LICENSES.txt"]);
  for (const name of ["zod", "pg", "mysql2", "@photostructure/sqlite", "musl,"])
    expect(licences).toContain(`\n${name} `);
});

test("hawser-core is one small package, with types, and refuses what only hawser has", SLOW, async () => {
  const project = await install([...NPM_INSTALL, "--offline", "--ignore-scripts", CORE]);
  const installed = `${project}/node_modules/hawser-core`;
  expect(readdirSync(`${project}/node_modules`)).toEqual([".package-lock.json", "hawser-core"]);
  expect(await installedBytes(project)).toBeLessThan(5_000_000);
  await expectLibraryToWork(project, "hawser-core");
  await expectLibraryToWork(project, "hawser-core", {
    containment: "portable",
    env: { HAWSER_CONTAINMENT: "portable" },
  });
  await expectSampleToWork(project, `${installed}/README.md`);
  expect(readFileSync(`${installed}/dist/THIRD-PARTY-LICENSES.txt`, "utf8")).toMatch(/xterm\.js authors.*musl/s);

  const source = `import * as core from "hawser-core";
    const refusal = async (call) => { try { await call(); } catch (error) { return \`\${error.code} \${error.message}\`; } };
    const shell = core.createShell();
    console.log(JSON.stringify([
      Object.keys(core),
      await refusal(() => void core.start("touch ran", { lease: { cancel: "true" } })),
      await refusal(() => core.run("touch ran", { guard: "postgres://127.0.0.1/db" })),
      await refusal(() => shell.run("touch ran", { lease: { cancel: "true" } })),
    ]));
    await shell.close();`;
  const refused = (option) => expect.stringMatching(`^INVALID_OPTION hawser-core .* ${option} .*"hawser"`);
  expect(await evaluate(project, source)).toEqual([
    ["HawserError", "configure", "createShell", "run", "start", "undo"],
    ...["lease", "guard", "lease"].map(refused),
  ]);
  expect(existsSync(`${project}/ran`)).toBe(false);
});

test.each(["keeper", "portable"])(
  "a command of hawser-core can take a lease with hawser, on %s",
  SLOW,
  async (name) => {
    const project = await install([...NPM_INSTALL, "--offline", CORE]);
    // The leased command kills its owner, so only a supervisor outside the tree can cancel.
    const lease = `lease --cancel 'touch cancelled' --confirm 'test -e cancelled' 'kill -KILL "$OWNER"; sleep 60'`;
    const script = `OWNER=$$ exec "${process.execPath}" "${ROOT}dist/lib/hawser.cjs" ${lease}`;
    const source = `import { run } from "hawser-core"; console.log(JSON.stringify(await run(${JSON.stringify(script)})));`;
    const result = await evaluate(project, source, { env: { HAWSER_CONTAINMENT: name } });
    expect(result).toMatchObject({ containment: name, leases: [{ confirmed: true }] });
    expect(result.warnings.filter(({ code }) => code === "LEDGER_FAILED")).toEqual([]);
    expect(existsSync(`${project}/cancelled`)).toBe(true);
  },
);

/** Each manager's default settings. A cache of its own keeps it from using an earlier release with the same version. */
const MANAGERS = {
  npm: () => ({ add: [...NPM_INSTALL, FULL, CORE] }),
  pnpm: (cache) => ({ add: [tool("pnpm"), "add", "--store-dir", cache, FULL, CORE] }),
  "Yarn 1": (cache) => ({ add: [tool("yarn"), "add", "--cache-folder", cache, FULL, CORE] }),
  "Yarn 4 with Plug'n'Play": (cache) => ({
    add: [tool("berry"), "add", `hawser@${FULL}`, `hawser-core@${CORE}`],
    env: { YARN_GLOBAL_FOLDER: cache, YARN_ENABLE_TELEMETRY: "0" },
    node: [tool("berry"), "node"],
    hawser: [tool("berry"), "run", "hawser"],
  }),
  bun: (cache) => ({ add: [tool("bun"), "add", "--cache-dir", cache, FULL, CORE] }),
};

test.each(Object.keys(MANAGERS))("%s installs both packages, and they work", SLOW, async (manager) => {
  const { add, env, node, hawser = ["node_modules/.bin/hawser"] } = MANAGERS[manager](scratchFolder());
  const project = await install(add, env);
  for (const name of ["hawser", "hawser-core"]) await expectLibraryToWork(project, name, { node, env });

  // Without the extension, SQLite cuts a text at its NUL.
  const modules = Object.keys(MANIFEST.exports).filter((path) => !path.endsWith(".json"));
  const source = `for (const path of ${JSON.stringify(modules)}) await import("hawser" + path.slice(1));
    const { open } = await import("hawser/sql");
    const answers = [];
    for (const [url, sql] of [["sqlite::memory:", "select 'a' || char(0) || 'b'"], ["duckdb::memory:", "select 'duck'"]]) {
      const database = await open(url);
      answers.push(...Object.values((await database.query(sql)).rows[0]));
      await database.close();
    }
    console.log(JSON.stringify(answers));`;
  expect(await evaluate(project, source, { node, env })).toEqual(["a\0b", "duck"]);
  expect(await call(project, [...hawser, "lease", "--cancel", "true", "echo leased"], env)).toBe("leased\n");

  if (manager !== "npm") return;
  expect(readFileSync(`${project}/package-lock.json`, "utf8")).not.toContain("hasInstallScript");
});
