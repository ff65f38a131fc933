#!/usr/bin/env node
// The `hawser` command. It is CommonJS, because the loader of ES modules takes longer to start than `hawser run true` to run.
import { loadBundle, loadRun } from "../cli/run/load-bundle.js";

const [subcommand, ...args] = process.argv.slice(2);
// The bundle of `hawser run` leaves out the SQL drivers, which would double its size, and which only --guard needs.
if (subcommand === "run" && !args.some((arg) => arg.startsWith("--guard"))) loadRun(require, args);
else if (subcommand === "sql" && usesOnlyLocalEngine()) loadBundle("run-sql", require, args);
else if (subcommand === "agent" && isDetached()) loadBundle("run-detach", require, args);
else void import("./cli.js");

/** The bundle of `hawser sql` has neither the servers' clients nor the reader of the config file. */
function usesOnlyLocalEngine(): boolean {
  const urls = args.flatMap((arg, at) =>
    arg === "--db" ? (args[at + 1] ?? "") : (/^--db=(.*)/s.exec(arg)?.[1] ?? []),
  );
  const isLocal = urls.length > 0 && urls.every((url) => /^(sqlite|duckdb):/.test(url));
  return isLocal && !args.some((arg) => /^--($|into|config)/.test(arg));
}

/** The bundle of `hawser agent --detach` only records attempts, and lacks some of the code that runs them. */
function isDetached(): boolean {
  return args.find((arg) => arg === "--" || arg === "--detach") === "--detach";
}
