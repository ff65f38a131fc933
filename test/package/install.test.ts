// Installs from the sources, which builds with the machine's own compiler. release.test.ts installs a release.
import { statSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT } from "../support/programs.js";
import { call, copyOfSources, expectLibraryToWork, expectSampleToWork, install, NPM_INSTALL } from "./installing.js";

const SLOW = { timeout: 480_000 };

async function pack(env = {}) {
  const copy = await copyOfSources();
  symlinkSync(`${ROOT}node_modules`, `${copy}/node_modules`);
  return `${copy}/${(await call(copy, ["npm", "pack", "--silent"], env)).trim()}`;
}

async function expectToWork(project, containment) {
  const hawser = (...args) => call(project, ["node_modules/.bin/hawser", ...args]);
  expect(JSON.parse(await hawser("run", "--json", "--drain", "99ms", "sleep 30 & echo hi"))).toMatchObject({
    containment,
    output: { text: "hi\n" },
    leftovers: [{ fate: "stopped" }],
  });
  await expectLibraryToWork(project, "hawser", { containment });
  await expectSampleToWork(project, `${ROOT}README.md`);

  // An attempt gives this folder to Claude Code, which may run as another user than the one who installed it.
  for (const file of [".claude-plugin/plugin.json", "hooks/hooks.json"]) {
    expect(statSync(`${project}/node_modules/hawser/claude-plugin/${file}`).mode & 0o444).toBe(0o444);
  }
}

test("a packed file works with --ignore-scripts", SLOW, async () => {
  await expectToWork(await install([...NPM_INSTALL, "--omit=optional", "--ignore-scripts", await pack()]), "keeper");
});

test("without a compiler, the package still builds, and the portable back end serves", SLOW, async () => {
  const tarball = await pack({ CC: "/no/compiler" });
  await expectToWork(await install([...NPM_INSTALL, "--omit=optional", tarball]), "portable");
});

test.runIf(process.env.TEST_THOROUGH)("a git URL works", SLOW, async () => {
  const repository = await copyOfSources();
  const commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm sources";
  await call(repository, ["sh", "-c", commit]);
  await expectToWork(await install([...NPM_INSTALL, `git+file://${repository}`]), "keeper");
});
