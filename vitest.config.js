import { mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { defineConfig } from "vitest/config";
import { SlowestFirst } from "./test/support/slowest-first.js";

// With this variable set, every start of Node parses all of those certificates, which triples its cost. The tests start
// Node thousands of times, and only those that call the npm registry need it. They get it back under its own name.
if (process.env.NODE_EXTRA_CA_CERTS) process.env.TEST_REGISTRY_CA_CERTS = process.env.NODE_EXTRA_CA_CERTS;
delete process.env.NODE_EXTRA_CA_CERTS;

// hawser takes bash from its owner's PATH, and so do the tests that compare it with plain bash.
if (process.env.TEST_BASH) {
  const folder = `${import.meta.dirname}/node_modules/.cache/hawser/test-bash`;
  mkdirSync(folder, { recursive: true });
  rmSync(`${folder}/bash`, { force: true });
  symlinkSync(realpathSync(process.env.TEST_BASH), `${folder}/bash`);
  process.env.PATH = `${folder}:${process.env.PATH}`;
}

/** Adds the slowest tests: the cross-built release, and repeats of a feature's tests on another back end. */
const THOROUGH = Boolean(process.env.TEST_THOROUGH);

const shared = {
  testTimeout: 40_000,
  expect: { poll: { timeout: 10_000, interval: 20 } },
  setupFiles: "test/support/home.ts",
};

/** The scripts of test/shell then go to a bash that was started ahead of them. */
const WITH_WAITING_BASH = { setupFiles: [shared.setupFiles, "test/support/waiting-bash.ts"] };

export const project = (name, include, env = {}, more = {}) => ({ test: { ...shared, name, include, env, ...more } });

/** Each test of a place runs a whole file of tests, whose own timeouts are shorter. A hook may fetch a system. */
export const places = {
  include: ["test/places/*.test.ts"],
  testTimeout: 180_000,
  hookTimeout: 900_000,
  expect: { poll: { timeout: 15_000, interval: 20 } },
};

export const options = {
  // Most tests wait for a process, so more workers than cores still pay.
  maxWorkers: 5,
  globalSetup: "test/support/programs.ts",
  sequence: { sequencer: SlowestFirst },
};

export default defineConfig({
  test: {
    ...options,
    projects: [
      // test/exec and test/shell are the contract that both back ends must meet.
      project(
        "keeper",
        ["test/**/*.test.ts", "!test/{places,posix}/**", ...(THOROUGH ? [] : ["!test/package/release.test.ts"])],
        { HAWSER_CONTAINMENT: "keeper" },
      ),
      project(
        "portable",
        [
          "test/{exec,shell}/*.test.ts",
          "test/jobs/activity.test.ts",
          "test/state/{full,profile}.test.ts",
          "test/cli/{run,ps,stop,reconcile}.test.ts",
          ...(THOROUGH
            ? [
                "test/adapters/{contract,shells}.test.ts",
                "test/agents/{agent,crashes}.test.ts",
                "test/leases/scripts.test.ts",
                "test/pipelines/resume.test.ts",
                "test/sql/local-crashes.test.ts",
              ]
            : []),
        ],
        { HAWSER_CONTAINMENT: "portable" },
      ),
      // The places that need no emulator. `npm run test:places` visits all.
      { test: { ...places, name: "places", maxConcurrency: 2, env: { TEST_QUICK_PLACES: "1" } } },
      // A shell that is connected to a host must meet the same contract.
      {
        ...project(
          "host",
          [
            "test/shell/*.test.ts",
            "test/jobs/activity.test.ts",
            "test/state/profile.test.ts",
            "test/exec/{jobs,observers,ports,terminal,typing}.test.ts",
          ],
          {
            HAWSER_CONTAINMENT: "keeper",
            TEST_LIBRARY: "test/support/hosted-owner.js",
          },
          WITH_WAITING_BASH,
        ),
        resolve: { alias: { "../../src/entries/index.js": `${import.meta.dirname}/test/support/hosted.ts` } },
      },
      // An old kernel has no pidfds, and a sandbox may allow no direct connection.
      project(
        "forwarded keeper without pidfds",
        ["test/exec/{containment,guardians,observers}.test.ts", "test/process/forwarding.test.ts"],
        {
          HAWSER_CONTAINMENT: "keeper",
          TEST_FORWARDED: "1",
          TEST_KEEPER_FLAGS: "-DWITHOUT_NEW_KERNEL_FEATURES -DWITHOUT_ABSTRACT_SOCKETS",
        },
        { globalSetup: "test/support/sanitized.ts" },
      ),
      // All that macOS runs, except its own system calls. The files that are left out test what only Linux tells.
      project(
        "posix",
        ["test/{exec,shell,posix}/*.test.ts"],
        { HAWSER_CONTAINMENT: "keeper", HAWSER_PLATFORM: "posix" },
        { globalSetup: "test/support/posix.ts", exclude: ["test/exec/{hardened,ports}.test.ts"] },
      ),
      project(
        "keeper with sanitizers",
        [
          "test/exec/{containment,guardians,jobs,leftovers,result,spill,starting,terminal,typing}.test.ts",
          "test/{shell/shell,process/keeper,process/reuse}.test.ts",
        ],
        { HAWSER_CONTAINMENT: "keeper" },
        { ...WITH_WAITING_BASH, globalSetup: "test/support/sanitized.ts" },
      ),
    ],
  },
});
