import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import { serviceEnvironment, serviceProgram } from "../door.js";
import { NOTES_SUFFIX } from "./stop-note.js";

/** The watchdog's door, until disposed, when the stop notes beside it go too. The file's mode keeps other users out. */
export function keepDoor(path: string): Disposable {
  const server = createServer({ pauseOnConnect: true }, (caller) => {
    const options = { cwd: "/", env: serviceEnvironment(), detached: true };
    spawn(process.execPath, [serviceProgram()], { ...options, stdio: ["ignore", caller, "ignore"] })
      .on("error", () => undefined) // the caller sees its connection close
      .unref();
    caller.destroy();
  });
  // Without a door, a lease from inside is refused, and everything else works.
  server.on("error", () => undefined);
  try {
    rmSync(path, { force: true });
    process.umask(0o077);
    server.listen(path);
  } catch {
    // As above: there is no door.
  }
  return {
    [Symbol.dispose]() {
      server.close();
      rmSync(`${path}${NOTES_SUFFIX}`, { recursive: true, force: true });
    },
  };
}
