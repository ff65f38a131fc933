import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 20_000,
  expect: { poll: { timeout: 10_000, interval: 20 } },
  setupFiles: "test/support/home.ts",
};
const project = (name, include, env = {}) => ({ test: { ...shared, name, include, env } });

export default defineConfig({
  test: {
    // Most tests wait for a process, so more workers than cores still pay.
    maxWorkers: 4,
    globalSetup: "test/support/programs.ts",
    projects: [
      // test/exec is the contract that both back ends meet.
      project("keeper", ["test/**/*.test.ts"], { HAWSER_CONTAINMENT: "keeper" }),
      project(
        "portable",
        [
          "test/{exec,shell}/*.test.ts",
          "test/cli/run.test.ts",
          "test/leases/scripts.test.ts",
          "test/sql/local-crashes.test.ts",
          "test/adapters/{contract,shells}.test.ts",
        ],
        { HAWSER_CONTAINMENT: "portable" },
      ),
      project("keeper without pidfds", ["test/exec/{containment,guardians}.test.ts"], {
        HAWSER_CONTAINMENT: "keeper",
        HAWSER_KEEPER: `${import.meta.dirname}/node_modules/.cache/hawser/hawser-keeper`,
      }),
    ],
  },
});
