import { execFile } from "node:child_process";

/** Runs the `hawser` command as the round's user, on the round's runtime. */
export function runHawser({ lane, stage }, ...args) {
  const options = { ...stage.user, cwd: stage.root, env: stage.env, timeout: 30_000 };
  return new Promise((resolve) => {
    execFile(stage.runtime, [`${lane.build}/dist/lib/hawser.cjs`, ...args], options, (error, stdout, stderr) =>
      resolve({ ok: !error, said: `${stdout} ${stderr}`.trim().slice(0, 600) }),
    );
  });
}
