import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["*.check.js"],
    // The checks take every process in the namespace for their own.
    fileParallelism: false,
    testTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
    server: { deps: { external: [/\/dist\/lib\//] } },
  },
});
