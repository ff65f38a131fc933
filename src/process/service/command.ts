import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { debugEnvironment } from "../../core/debug.js";
import { userCacheFolder } from "../../programs/cache-folder.js";
import { type ProgramCommand, programCommand } from "../../programs/command.js";
import { packageFileCopies } from "../../programs/package.js";
import { SERVICES_FILE } from "../../programs/services.js";

/** Settings of hawser's own, and what it takes to trust the servers that the owner trusts. */
const INHERITED = [
  "NODE_EXTRA_CA_CERTS",
  "HAWSER_CONTAINMENT",
  "HAWSER_KEEPER",
  "HAWSER_PLATFORM",
  "HAWSER_CHECKPOINT_QUOTA",
  "HAWSER_CHECKPOINT_MAX_AGE",
];

/** A service has many clients, so it must not inherit the low limit on descriptors that the first of them may have. */
const START_SCRIPT = 'ulimit -Sn "$(ulimit -Hn)"; "$0" "$@" <&3 >&3 3>&- &';

/** The whole environment of a service or a watchdog. It has no marker, and almost nothing else of the owner's. */
export function serviceEnvironment(files = packageFileCopies(SERVICES_FILE)): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])),
    ...debugEnvironment(),
    XDG_CACHE_HOME: userCacheFolder(),
    HAWSER_SERVICES: JSON.stringify(files),
  };
}

/** For a service or a watchdog: the copies of services.js that its owner had. */
export function ownersServiceFiles(): string[] {
  return JSON.parse(process.env.HAWSER_SERVICES ?? "[]");
}

/** The program that becomes a service. Its stdin and stdout must be the caller's connection. Throws if nothing can run it. */
export function serviceCommand(files?: string[]): ProgramCommand {
  const command = programCommand("service");
  return { ...command, env: { ...serviceEnvironment(files), ...command.env } };
}

/** Starts that program through a shell that exits at once, so that whoever kills our descendants does not find it. */
export async function startServiceProgram(files?: string[]): Promise<Socket> {
  const { argv, env } = serviceCommand(files);
  // Only a fourth pipe works both ways on every runtime.
  const shell = spawn("/bin/sh", ["-c", START_SCRIPT, ...argv], {
    cwd: "/",
    env,
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  await once(shell, "spawn");
  return shell.stdio[3] as Socket;
}
